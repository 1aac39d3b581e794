/* Segments a picture through LiteRT's CompiledModel. The model has one float32 input, which takes levels from
 * 0 to 1, and one float32 output of scores. The mask's grey levels are the class numbers. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tflite_ops.h>
#include <time.h>

#include "litert.h"

enum { kRank = 4, kMostChannels = 4, kMostClasses = 256, kLongestSide = 16384 };

typedef struct {
  LiteRtEnvironment environment;
  LiteRtModel model;
  LiteRtCompiledModel compiled;
  LiteRtTensorBuffer input_buffer, output_buffer;
  TfliteOpsTensor input, output;
} Network;

static void require(int holds, const char* message) {
  if (holds) return;
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static void ops(TfliteOpsStatus status) { require(status == TFLITE_OPS_OK, tflite_ops_last_error()); }

static void litert(LiteRtStatus status) { require(status == kLiteRtStatusOk, "LiteRT failed: see its log"); }

static void compile(Network* network, const char* path) {
  const LiteRtEnvOption accelerator = {
      .tag = kLiteRtEnvOptionTagSystemGpuAcceleratorHandle,
      .value = {.type = kLiteRtAnyTypeVoidPtr, .ptr_value = tflite_ops_accelerator()}};
  litert(LiteRtCreateEnvironment(1, &accelerator, &network->environment));
  litert(LiteRtCreateModelFromFile(network->environment, path, &network->model));
  LiteRtOptions options;
  litert(LiteRtCreateOptions(&options));
  litert(LiteRtSetOptionsHardwareAccelerators(options, kLiteRtHwAcceleratorCpu));
  const LiteRtStatus status =
      LiteRtCreateCompiledModel(network->environment, network->model, options, &network->compiled);
  ops(tflite_ops_accelerator_check(NULL));
  litert(status);
  LiteRtDestroyOptions(options);
}

static LiteRtRankedTensorType type_of(LiteRtTensor tensor) {
  LiteRtRankedTensorType type;
  litert(LiteRtGetRankedTensorType(tensor, &type));
  require(type.element_type == kLiteRtElementTypeFloat32 && type.layout.rank == kRank,
          "the model's input and output must be float32, with four axes");
  return type;
}

/* Makes a buffer, and says what is in it. */
static TfliteOpsTensor allocate(LiteRtEnvironment environment, const LiteRtRankedTensorType* type,
                                int channels_first, LiteRtTensorBuffer* buffer) {
  const int32_t* sizes = type->layout.dimensions;
  require(sizes[0] == 1, "the model must take one picture at a time");
  const TfliteOpsTensor tensor = {.type = "float32",
                                  .height = sizes[channels_first ? 2 : 1],
                                  .width = sizes[channels_first ? 3 : 2],
                                  .channels = sizes[channels_first ? 1 : 3],
                                  .channels_first = channels_first};
  const size_t bytes = sizeof(float) * tensor.height * tensor.width * tensor.channels;
  litert(
      LiteRtCreateManagedTensorBuffer(environment, kLiteRtTensorBufferTypeHostMemory, type, bytes, buffer));
  return tensor;
}

/* A model whose size is open runs at the frame's. */
static void make_buffers(Network* network, const TfliteOpsFrame* frame) {
  LiteRtSignature signature;
  LiteRtTensor input_tensor, output_tensor;
  litert(LiteRtGetModelSignature(network->model, 0, &signature));
  litert(LiteRtGetSignatureInputTensorByIndex(signature, 0, &input_tensor));
  litert(LiteRtGetSignatureOutputTensorByIndex(signature, 0, &output_tensor));
  LiteRtRankedTensorType input = type_of(input_tensor), output = type_of(output_tensor);

  int32_t* sizes = input.layout.dimensions;
  const int channels_first = sizes[3] < 0 || sizes[3] > kMostChannels;
  int32_t* plane = sizes + (channels_first ? 2 : 1);
  if (sizes[0] < 0) sizes[0] = 1;
  if (plane[0] < 0) plane[0] = frame->height;
  if (plane[1] < 0) plane[1] = frame->width;
  litert(LiteRtCompiledModelResizeInputTensor(network->compiled, 0, 0, sizes, kRank));
  litert(LiteRtGetCompiledModelOutputTensorLayouts(network->compiled, 0, 1, &output.layout, true));

  network->input = allocate(network->environment, &input, channels_first, &network->input_buffer);
  network->output = allocate(network->environment, &output, channels_first, &network->output_buffer);
  require(network->output.channels <= kMostClasses, "the model has too many classes for a mask of bytes");
}

static void run(Network* network) {
  litert(LiteRtRunCompiledModel(network->compiled, 0, 1, &network->input_buffer, 1, &network->output_buffer));
}

/* This is all that a video needs for each frame. */
static void segment(Network* network, TfliteOpsScaler* scaler, const TfliteOpsFrame* frame,
                    const TfliteOpsReading* reading, const TfliteOpsMask* mask) {
  litert(
      LiteRtLockTensorBuffer(network->input_buffer, &network->input.data, kLiteRtTensorBufferLockModeWrite));
  ops(tflite_ops_write_input(scaler, frame, NULL, NULL, &network->input));
  litert(LiteRtUnlockTensorBuffer(network->input_buffer));
  run(network);
  litert(
      LiteRtLockTensorBuffer(network->output_buffer, &network->output.data, kLiteRtTensorBufferLockModeRead));
  ops(tflite_ops_read_output(scaler, &network->output, reading, mask));
  litert(LiteRtUnlockTensorBuffer(network->output_buffer));
}

static void destroy(Network* network) {
  LiteRtDestroyTensorBuffer(network->input_buffer);
  LiteRtDestroyTensorBuffer(network->output_buffer);
  LiteRtDestroyCompiledModel(network->compiled);
  LiteRtDestroyModel(network->model);
  LiteRtDestroyEnvironment(network->environment);
}

static TfliteOpsFrame read_picture(const char* path) {
  FILE* file = fopen(path, "rb");
  require(file != NULL, "cannot open the picture");
  int width, height, white;
  require(fscanf(file, "P6 %5d %5d %5d%*c", &width, &height, &white) == 3 && white == UINT8_MAX,
          "the picture must be a binary PPM of 8 bits, with no comment");
  require(width > 0 && height > 0 && width <= kLongestSide && height <= kLongestSide,
          "the picture is empty or too large");
  TfliteOpsFrame frame = {.height = height, .width = width, .channels = 3, .channel_stride = 1};
  frame.pixel_stride = frame.channels;
  frame.row_stride = frame.pixel_stride * width;
  void* levels = malloc(frame.row_stride * height);
  require(levels != NULL, "out of memory");
  require(fread(levels, frame.row_stride, height, file) == (size_t)height, "the picture is cut short");
  fclose(file);
  frame.data = levels;
  return frame;
}

static void write_mask(const char* path, const TfliteOpsMask* mask, int last_class) {
  FILE* file = fopen(path, "wb");
  require(file != NULL, "cannot create the mask");
  fprintf(file, "P5 %d %d %d\n", (int)mask->width, (int)mask->height, last_class);
  const size_t rows = fwrite(mask->labels, mask->width, mask->height, file);
  require(fclose(file) == 0 && rows == (size_t)mask->height, "cannot write the mask");
}

static void print_time(Network* network, int runs) {
  struct timespec start, end;
  timespec_get(&start, TIME_UTC);
  for (int i = 0; i < runs; ++i) run(network);
  timespec_get(&end, TIME_UTC);
  printf("%.3f ms a run\n", ((end.tv_sec - start.tv_sec) * 1e3 + (end.tv_nsec - start.tv_nsec) / 1e6) / runs);
}

int main(int count, char** arguments) {
  require(count == 5 || count == 6, "usage: example MODEL logits|probabilities PICTURE.ppm MASK.pgm [RUNS]");
  const char *model_path = arguments[1], *meaning = arguments[2];
  const char *picture_path = arguments[3], *mask_path = arguments[4];
  const int runs = count == 6 ? atoi(arguments[5]) : 0;

  const TfliteOpsFrame frame = read_picture(picture_path);
  Network network;
  compile(&network, model_path);
  make_buffers(&network, &frame);
  TfliteOpsScaler* scaler;
  ops(tflite_ops_scaler_create(1, &scaler));
  const TfliteOpsReading reading = {.meaning = meaning, .threshold = strcmp(meaning, "logits") ? 0.5f : 0};
  const TfliteOpsMask mask = {
      .height = frame.height, .width = frame.width, .labels = malloc(frame.height * frame.width)};
  require(mask.labels != NULL, "out of memory");

  segment(&network, scaler, &frame, &reading, &mask);
  /* One channel of scores tells two classes apart. */
  write_mask(mask_path, &mask, network.output.channels > 1 ? network.output.channels - 1 : 1);
  if (runs > 0) print_time(&network, runs);

  free(mask.labels);
  free((void*)frame.data);
  tflite_ops_scaler_destroy(scaler);
  destroy(&network);
  return 0;
}
