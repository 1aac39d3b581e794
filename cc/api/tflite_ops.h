/* The C interface of tflite-ops. It needs no TensorFlow header, and works beside them. */
#ifndef TFLITE_OPS_H_
#define TFLITE_OPS_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if !defined(_WIN32)
#define TFLITE_OPS_API __attribute__((visibility("default")))
#elif defined(TFLITE_OPS_BUILDING_DLL)
#define TFLITE_OPS_API __declspec(dllexport)
#else
#define TFLITE_OPS_API
#endif

struct CUstream_st;
struct TfLiteDelegate;
struct TfLiteRegistration;

typedef enum TfliteOpsStatus {
  TFLITE_OPS_OK = 0,
  TFLITE_OPS_BAD_VALUE = 1,
  TFLITE_OPS_BAD_TYPE = 2,
  TFLITE_OPS_FAILED = 3 /* For want of memory or another resource. */
} TfliteOpsStatus;

/* Why this thread's last failed call failed. */
TFLITE_OPS_API const char* tflite_ops_last_error(void);

/* The instruction sets that this processor can run the kernels with, narrowest first, separated by spaces.
 * The last is used, unless the environment variable TFLITE_OPS_ISA names another. */
TFLITE_OPS_API const char* tflite_ops_isas(void);

/* ---- The delegate: TFLite's external delegate interface. ----
 *
 * Apply it before any other delegate, and destroy it after the interpreter. Its one option is "fuse",
 * "true" (the default) or "false". On failure it calls `report_error`, if given, and returns null. */
TFLITE_OPS_API struct TfLiteDelegate* tflite_plugin_create_delegate(const char* const* keys,
                                                                    const char* const* values, size_t count,
                                                                    void (*report_error)(const char*));
TFLITE_OPS_API void tflite_plugin_destroy_delegate(struct TfLiteDelegate* delegate);

/* Calls `visit` for each group of nodes that the delegate runs as one, with the time it has taken over all
 * runs. Not while the interpreter is running. */
typedef void (*TfliteOpsGroupVisitor)(void* user, const char* kernels, const int* nodes, size_t node_count,
                                      double seconds);
TFLITE_OPS_API TfliteOpsStatus tflite_ops_delegate_groups(const struct TfLiteDelegate* delegate,
                                                          TfliteOpsGroupVisitor visit, void* user);

/* These call `visit` with a reason, in words for people: for each node that the delegate left with the
 * runtime, and, once tensors are allocated, for each node of ours that could not join the convolution beside
 * it. */
typedef void (*TfliteOpsReasonVisitor)(void* user, int node, const char* reason);
TFLITE_OPS_API TfliteOpsStatus tflite_ops_delegate_why_left(const struct TfLiteDelegate* delegate,
                                                            TfliteOpsReasonVisitor visit, void* user);
TFLITE_OPS_API TfliteOpsStatus tflite_ops_delegate_why_not_absorbed(const struct TfLiteDelegate* delegate,
                                                                    TfliteOpsReasonVisitor visit, void* user);

/* ---- The delegate in LiteRT's CompiledModel, from LiteRT 2.3 on. ---- */

/* The value, of type kLiteRtAnyTypeVoidPtr, for an environment's option
 * kLiteRtEnvOptionTagSystemGpuAcceleratorHandle. Every model that is compiled for the CPU in that environment
 * gets a delegate of ours, before XNNPACK's. The environment has no GPU accelerator then, so a model that
 * asks for one fails to compile. */
TFLITE_OPS_API const void* tflite_ops_accelerator(void);

/* Call it once after each LiteRtCreateCompiledModel, on the same thread, whatever that returned. It fails if
 * the accelerator refused, or if LiteRT went on without it. Unless `delegate` is null, it gets the model's
 * delegate, for the reports above. That lasts as long as the model. */
TFLITE_OPS_API TfliteOpsStatus tflite_ops_accelerator_check(struct TfLiteDelegate** delegate);

/* ---- Single ops, without fusion. In C++, use tflite_ops_resolver.h. ---- */

/* The registration of a custom op by its name in the file; null if not ours.
 *
 * AddCustom writes the file's name into its copy, and XNNPACK takes MaxPoolingWithArgmax2D, MaxUnpooling2D
 * and Convolution2DTransposeBias by that name even when they have a kernel. It numbers indices in its own
 * way. So give this to AddCustom only on a BuiltinOpResolverWithoutDefaultDelegates. */
TFLITE_OPS_API const struct TfLiteRegistration* tflite_ops_registration(const char* name);

/* For Python's runtimes, which make the resolver themselves: has a BuiltinOpResolver answer our op names, by
 * replacing its virtual table. In a hardened or whole-program build that does nothing, or crashes. */
TFLITE_OPS_API TfliteOpsStatus tflite_ops_register(void* resolver);

/* ---- Frames: from a picture to a model's input, and from its output to a mask. ----
 *
 * Zero every field that you do not set. Types have NumPy's names, such as "float32". */

/* The threads and the working memory of both ends. One thread at a time may use it. It allocates only when a
 * size changes. */
typedef struct TfliteOpsScaler TfliteOpsScaler;

TFLITE_OPS_API TfliteOpsStatus tflite_ops_scaler_create(int threads, TfliteOpsScaler** scaler);
TFLITE_OPS_API void tflite_ops_scaler_destroy(TfliteOpsScaler* scaler);

/* Levels from 0 to 255. All the memory from the first element of a row to its last must be readable. */
typedef struct TfliteOpsFrame {
  const void* data; /* The first channel of the top left pixel. */
  const char* type; /* "uint8" (the default) or "float32" */
  int64_t height, width;
  int64_t channels; /* 1, 3, or 4 of which the last is not read */
  /* In bytes, and of either sign. Set all three: zero repeats the same element. */
  int64_t row_stride, pixel_stride, channel_stride;
  int is_bgr;
} TfliteOpsFrame;

/* One picture of a model's input or output, with no gaps. */
typedef struct TfliteOpsTensor {
  void* data;
  const char* type;
  int64_t height, width, channels;
  int channels_first;
  float scale; /* Zero unless it is quantized. */
  int32_t zero_point;
  /* Where the tensor is padded: how much of it the picture covers, from the top left. The default is all. */
  double picture_height, picture_width;
} TfliteOpsTensor;

/* The model gets (level / 255 - mean) / std for red, green and blue. A grey model takes the first of each. */
typedef struct TfliteOpsNormalization {
  float mean[3], std[3];
  int to_bgr; /* The model takes blue first. */
} TfliteOpsNormalization;

/* Stretches a frame to an input of 1, 3 or 4 channels, with Pillow's bilinear filter. The input is "float32",
 * "uint8", "int8", "int16" or "int32"; integers with no scale get the normalized value times 255.
 * A fourth channel gets the levels of the grey `guide` over 255, or zeros if that is null.
 * A null `normalization` is mean 0 and std 1. */
TFLITE_OPS_API TfliteOpsStatus tflite_ops_write_input(TfliteOpsScaler* scaler, const TfliteOpsFrame* frame,
                                                      const TfliteOpsFrame* guide,
                                                      const TfliteOpsNormalization* normalization,
                                                      const TfliteOpsTensor* input);

typedef struct TfliteOpsMask {
  int64_t height, width;
  void* labels;   /* Or null. A class for each pixel: uint8_t, or uint16_t past 256 classes. */
  uint8_t* alpha; /* Or null. 255 times the probability of not being class 0. */
} TfliteOpsMask;

typedef struct TfliteOpsReading {
  const char* meaning; /* "logits", "probabilities" (a matte too) or "labels" */
  float threshold; /* For one channel of scores: a pixel above it is class 1. Set 0.5 for probabilities. */
  int32_t classes; /* For labels: how many there are. The default is 256. */
} TfliteOpsReading;

/* Stretches an output to a mask. Scores are scaled with the same filter before a class is chosen, and labels
 * take their nearest neighbour. It fails on NaN and on a label that is no class, and the mask's contents are
 * then unspecified. */
TFLITE_OPS_API TfliteOpsStatus tflite_ops_read_output(TfliteOpsScaler* scaler, const TfliteOpsTensor* output,
                                                      const TfliteOpsReading* reading,
                                                      const TfliteOpsMask* mask);

/* ---- Arrays. docs/ops.md defines the terms. ---- */

/* `count` may be 0 for the default. */
typedef struct TfliteOpsList {
  const int64_t* values;
  size_t count;
} TfliteOpsList;

/* Zero every field that you do not set. Lists have one entry per spatial axis. */
typedef struct TfliteOpsWindow {
  TfliteOpsList kernel, stride, dilation, pad_before, pad_after;
  const char* padding;       /* "valid" (the default), "same" or "explicit" */
  const char* layout;        /* "channels_last" (the default) or "channels_first" */
  const char* index;         /* "window" (the default), "plane", "image" or "tensor" */
  int ceil_mode;             /* Pool only. */
  const char* overlap;       /* Unpool only: "last" (the default) or "sum" */
  TfliteOpsList output_size; /* Unpool only. */
} TfliteOpsWindow;

/* A pool or an unpool for one shape. Any number of threads may run it at once. */
typedef struct TfliteOpsPlan TfliteOpsPlan;

/* `shape` is the input's. Types have NumPy's names, such as "float32". A pool with a null `index_type` takes
 * int32, or int64 if it must. */
TFLITE_OPS_API TfliteOpsStatus tflite_ops_plan_pool(const TfliteOpsWindow* window, TfliteOpsList shape,
                                                    const char* type, const char* index_type,
                                                    TfliteOpsPlan** plan);
TFLITE_OPS_API TfliteOpsStatus tflite_ops_plan_unpool(const TfliteOpsWindow* window, TfliteOpsList shape,
                                                      const char* type, TfliteOpsList index_shape,
                                                      const char* index_type, TfliteOpsPlan** plan);
TFLITE_OPS_API void tflite_ops_plan_destroy(TfliteOpsPlan* plan);

/* These last as long as the plan. */
TFLITE_OPS_API TfliteOpsList tflite_ops_plan_output_shape(const TfliteOpsPlan* plan);
TFLITE_OPS_API const char* tflite_ops_plan_index_type(const TfliteOpsPlan* plan);

/* Arrays are contiguous, aligned to their element type, and do not overlap. They run on the calling thread.
 * After a bad index, the output's contents are unspecified. */
TFLITE_OPS_API TfliteOpsStatus tflite_ops_pool(const TfliteOpsPlan* plan, const void* input, void* values,
                                               void* indices);
TFLITE_OPS_API TfliteOpsStatus tflite_ops_unpool(const TfliteOpsPlan* plan, const void* values,
                                                 const void* indices, void* output);

/* The same for arrays on the current CUDA device, in a library built with TFLITE_OPS_CUDA. `stream` is a
 * cudaStream_t. The pool returns at once; the unpool waits for the stream, to report a bad index. */
TFLITE_OPS_API TfliteOpsStatus tflite_ops_cuda_pool(const TfliteOpsPlan* plan, const void* input,
                                                    void* values, void* indices, struct CUstream_st* stream);
TFLITE_OPS_API TfliteOpsStatus tflite_ops_cuda_unpool(const TfliteOpsPlan* plan, const void* values,
                                                      const void* indices, void* output,
                                                      struct CUstream_st* stream);

#ifdef __cplusplus
}
#endif

#endif /* TFLITE_OPS_H_ */
