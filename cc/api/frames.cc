// The entry points for the two ends of a frame. Every argument is checked here.
#include <cmath>

#include "api/status.h"
#include "base/error.h"
#include "base/tensor.h"
#include "kernels/table.h"
#include "ops/frame/input_writer.h"
#include "ops/frame/output_reader.h"

using namespace tflite_ops;

struct TfliteOpsScaler {
  TfliteOpsScaler(int thread_count, const FrameKernels& kernels)
      : threads(thread_count), input(kernels), output(kernels) {}

  ThreadPool threads;
  InputWriter input;
  OutputReader output;
};

namespace {

constexpr int64_t kLongestSide = 1 << 20;
constexpr int64_t kLargestPicture = sizeof(void*) == 8 ? int64_t{1} << 30 : int64_t{1} << 26;
constexpr int64_t kLongestStride = PTRDIFF_MAX / 4;
constexpr int32_t kMostClasses = 1 << 16;
constexpr int32_t kByteClasses = 256;
constexpr float kLevelStep = 1.f / 255;

template <class T>
T& required(T* pointer, const char* name) {
  if (!pointer) fail(name, " is null");
  return *pointer;
}

Image image_of(const char* name, const void* data, Type type, int64_t height, int64_t width,
               int64_t channels) {
  if (height < 1 || width < 1) fail(name, " is empty: ", height, "x", width);
  if (height > kLongestSide || width > kLongestSide || height * width > kLargestPicture) {
    fail(name, " is ", height, "x", width, ", and the limits are ", kLongestSide, " a side and ",
         kLargestPicture, " pixels");
  }
  if (channels < 1 || channels > kMostClasses) {
    fail(name, " has ", channels, " channels, not 1 to ", kMostClasses);
  }
  if (height * width * channels > kMaxElements) fail(name, " has more than ", kMaxElements, " elements");
  Image image;
  image.data = static_cast<uint8_t*>(const_cast<void*>(data));
  image.type = type;
  image.height = height;
  image.width = width;
  image.channels = channels;
  image.pack(false);
  return image;
}

void check_picture_channels(const char* name, int64_t channels) {
  if (channels != 1 && channels != 3 && channels != 4)
    fail(name, " has ", channels, " channels, not 1, 3 or 4");
}

// The stride along an axis of one element means nothing, and arrays do hold any number there.
ptrdiff_t stride_of(const char* name, int64_t stride, int64_t size) {
  if (size == 1) return 0;
  const int64_t longest = kLongestStride / (size - 1);
  if (stride > longest || stride < -longest)
    fail(name, " has a stride of ", stride, ", which passes all memory");
  return static_cast<ptrdiff_t>(stride);
}

Image frame_of(const char* name, const TfliteOpsFrame& frame) {
  const Type type = frame.type ? type_named(frame.type) : Type::kUint8;
  if (type != Type::kUint8 && type != Type::kFloat32) {
    fail<TypeError>(name, " holds ", name_of(type), ", not uint8 or float32");
  }
  check_picture_channels(name, frame.channels);
  if (!frame.data) fail(name, " has no data");
  Image image = image_of(name, frame.data, type, frame.height, frame.width, frame.channels == 1 ? 1 : 3);
  image.row_stride = stride_of(name, frame.row_stride, image.height);
  image.pixel_stride = stride_of(name, frame.pixel_stride, image.width);
  image.channel_stride = stride_of(name, frame.channel_stride, image.channels);
  if (frame.is_bgr) {
    image.data = image.at(0, 0, image.channels - 1);
    image.channel_stride = -image.channel_stride;
  }
  return image;
}

Image tensor_of(const char* name, const TfliteOpsTensor& tensor) {
  if (!tensor.data) fail(name, " has no data");
  Image image =
      image_of(name, tensor.data, type_named(tensor.type), tensor.height, tensor.width, tensor.channels);
  image.pack(tensor.channels_first);
  return image;
}

Quantization quantization_of(const char* name, const TfliteOpsTensor& tensor) {
  if (tensor.scale == 0) return {};
  if (!(tensor.scale > 0 && std::isnormal(tensor.scale))) fail(name, " has a scale of ", tensor.scale);
  return {tensor.scale, tensor.zero_point};
}

double extent_of(const char* name, double extent, int64_t size) {
  if (extent == 0) return static_cast<double>(size);
  if (!(extent > 0 && extent <= static_cast<double>(size))) {
    fail("the picture cannot cover ", extent, " cells of ", name, "'s ", size);
  }
  return extent;
}

int64_t whole_extent_of(const char* name, double extent, int64_t size) {
  if (extent != std::floor(extent))
    fail("the picture covers ", extent, " cells of ", name, ", not a whole number");
  return static_cast<int64_t>(extent_of(name, extent, size));
}

Normalization normalization_of(const TfliteOpsNormalization& given, int64_t channels) {
  Normalization normalization;
  for (int colour = 0; colour < lesser<int64_t>(channels, 3); ++colour) {
    if (!std::isfinite(given.mean[colour])) fail("mean is ", given.mean[colour]);
    if (!std::isnormal(given.std[colour])) fail("std is ", given.std[colour]);
    normalization.mean[colour] = given.mean[colour];
    normalization.deviation[colour] = given.std[colour];
  }
  normalization.reverses_colours = given.to_bgr;
  return normalization;
}

void describe_input(const TfliteOpsTensor& tensor, InputJob& job) {
  constexpr char kName[] = "the input";
  job.input = tensor_of(kName, tensor);
  check_picture_channels(kName, tensor.channels);
  const Type type = job.input.type;
  if (type == Type::kFloat16 || size_of(type) > 4) {
    fail<TypeError>("the input is ", name_of(type), ", not float32, uint8, int8, int16 or int32");
  }
  if (type != Type::kFloat32) {
    job.quantization = tensor.scale == 0 ? Quantization{kLevelStep, 0} : quantization_of(kName, tensor);
  }
  job.picture_height = whole_extent_of(kName, tensor.picture_height, tensor.height);
  job.picture_width = whole_extent_of(kName, tensor.picture_width, tensor.width);
}

Meaning meaning_named(const char* name) {
  const std::string_view text = name ? name : "";
  if (text == "logits") return Meaning::kLogits;
  if (text == "probabilities") return Meaning::kProbabilities;
  if (text == "labels") return Meaning::kLabels;
  fail("meaning is ", quote(text), ", not logits, probabilities or labels");
}

void describe_reading(const TfliteOpsReading& reading, OutputJob& job) {
  job.meaning = meaning_named(reading.meaning);
  job.threshold = reading.threshold;
  if (std::isnan(job.threshold)) fail("the threshold is NaN");
  if (job.meaning != Meaning::kLabels) {
    job.classes = greater<int32_t>(2, static_cast<int32_t>(job.output.channels));
    return;
  }
  if (job.output.channels != 1) fail("labels have one channel, and the output has ", job.output.channels);
  job.classes = reading.classes ? reading.classes : kByteClasses;
  if (job.classes < 1 || job.classes > kMostClasses)
    fail("classes is ", job.classes, ", not 1 to ", kMostClasses);
}

}  // namespace

TfliteOpsStatus tflite_ops_scaler_create(int threads, TfliteOpsScaler** scaler) {
  return with_status("scaler_create", [&] {
    TfliteOpsScaler*& result = required(scaler, "scaler");
    result = new TfliteOpsScaler(threads, frame_kernels());
  });
}

void tflite_ops_scaler_destroy(TfliteOpsScaler* scaler) { delete scaler; }

TfliteOpsStatus tflite_ops_write_input(TfliteOpsScaler* scaler, const TfliteOpsFrame* frame,
                                       const TfliteOpsFrame* guide,
                                       const TfliteOpsNormalization* normalization,
                                       const TfliteOpsTensor* input) {
  return with_status("write_input", [&] {
    InputJob job;
    job.frame = frame_of("the frame", required(frame, "frame"));
    describe_input(required(input, "input"), job);
    if (normalization) job.normalization = normalization_of(*normalization, job.input.channels);
    if (guide) {
      if (job.input.channels != 4) fail("a guide goes into a fourth channel, which the input does not have");
      if (guide->channels != 1) fail("the guide has ", guide->channels, " channels, not 1");
      job.guide = frame_of("the guide", *guide);
    }
    required(scaler, "scaler").input.run(job, scaler->threads);
  });
}

TfliteOpsStatus tflite_ops_read_output(TfliteOpsScaler* scaler, const TfliteOpsTensor* output,
                                       const TfliteOpsReading* reading, const TfliteOpsMask* mask) {
  return with_status("read_output", [&] {
    constexpr char kName[] = "the output";
    OutputJob job;
    job.output = tensor_of(kName, required(output, "output"));
    job.quantization = quantization_of(kName, *output);
    job.picture_height = extent_of(kName, output->picture_height, output->height);
    job.picture_width = extent_of(kName, output->picture_width, output->width);
    describe_reading(required(reading, "reading"), job);
    required(mask, "mask");
    // Labels of two bytes never pass through arithmetic, so their sign is of no account.
    const Type label_type = job.classes > kByteClasses ? Type::kInt16 : Type::kUint8;
    job.labels = image_of("the mask", mask->labels, label_type, mask->height, mask->width, 1);
    job.alpha = image_of("the mask", mask->alpha, Type::kUint8, mask->height, mask->width, 1);
    required(scaler, "scaler").output.run(job, scaler->threads);
  });
}
