// Just enough of an interpreter to drive the library through the ABI of tflite/abi.h. Each tensor has memory
// of its own, of its exact size, so that a sanitizer sees any access past it. Builtin ops that the delegate
// leaves give the values that the model expects of them.
#pragma once

#include <cstdlib>
#include <memory>

#include "models/model.h"
#include "tflite_ops.h"

namespace tflite_ops::test {

enum class Way { kRegistration, kDelegate, kFusingDelegate };

class Runtime {
 public:
  // The model must outlive the runtime.
  Runtime(const Model& model, Way way, int threads = 1);
  Runtime(const Runtime&) = delete;
  ~Runtime();

  // Takes the input shapes and all values from a model with the same nodes and constants.
  void resize(const Model& model);

  // On failure these return false, and `error` says why.
  bool prepare();
  bool invoke();
  bool run() { return prepare() && invoke(); }
  const char* error() const { return error_; }

  // The first result of any node that is not what the model expects; empty if there is none.
  std::string mismatch() const;

  // The kernels that the delegate runs, as in " + pool + unpool +".
  std::string kernels() const;

  abi::Context& context() { return context_; }

  // A model with a larger tensor is prepared, but not run.
  size_t most_tensor_bytes = 32 << 20;

 private:
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };
  using IntArray = std::unique_ptr<abi::IntArray, Free>;
  struct Storage {
    IntArray dims;
    IntArray scales;  // A list of floats has the same layout.
    abi::AffineQuantization quantization;
    std::unique_ptr<void, Free> data;
  };
  struct Node {
    IntArray inputs;
    IntArray outputs;
    std::vector<char> options;
    abi::Node io{};
    abi::Registration registration{};
  };

  static IntArray int_array(const Ints& values);
  static Runtime& of(abi::Context* context) { return *static_cast<Runtime*>(context->impl); }
  static void report_error(abi::Context* context, const char* format, ...);
  void add_callbacks();
  void declare_tensor(size_t tensor);
  void declare_node(const Operator& op);
  Node& add_node(const Ints& inputs, const Ints& outputs);
  void set_shape(size_t tensor, IntArray dims);
  bool allocate(size_t tensor);
  void write_expected(size_t tensor);
  bool start();
  void replace(const abi::Registration& registration, const abi::IntArray& taken, abi::Delegate* delegate);
  int add_partition(const abi::Registration& registration, const Ints& members, abi::Delegate* delegate);

  const Model* model_;
  Way way_;
  abi::Context context_{};
  std::vector<abi::Tensor> tensors_;
  std::vector<Storage> storage_;
  std::vector<std::unique_ptr<Node>> nodes_;
  Ints plan_;
  IntArray lent_plan_;
  TfLiteDelegate* delegate_ = nullptr;
  bool started_ = false;
  char error_[1024] = "";
};

}  // namespace tflite_ops::test
