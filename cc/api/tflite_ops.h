/* The C interface of tflite-ops. It needs no TensorFlow header, and works beside them. */
#ifndef TFLITE_OPS_H_
#define TFLITE_OPS_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TFLITE_OPS_API __attribute__((visibility("default")))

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

/* ---- Single ops, without fusion. ---- */

/* Makes a stock tflite::ops::builtin::BuiltinOpResolver answer all our op names. XNNPACK leaves those nodes
 * alone. */
TFLITE_OPS_API TfliteOpsStatus tflite_ops_register(void* resolver);

/* The registration of a custom op by its name in the file, for an application's own AddCustom; null if not
 * ours.
 *
 * AddCustom writes the file's name into its copy, and XNNPACK takes MaxPoolingWithArgmax2D, MaxUnpooling2D
 * and Convolution2DTransposeBias by that name even when they have a kernel. It numbers indices in its own
 * way. To keep it off them, use the delegate or tflite_ops_register, or have your resolver's FindOp return
 * this registration as it is, or build the interpreter from BuiltinOpResolverWithoutDefaultDelegates. */
TFLITE_OPS_API const struct TfLiteRegistration* tflite_ops_registration(const char* name);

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
