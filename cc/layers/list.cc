#include "layers/list.h"

namespace tflite_ops {
namespace {

struct Builtin {
  int32_t code;
  const char* name;
  int most_inputs;
  Node (*read)(const BuiltinReader&);
};

#define TFLITE_OPS_ROW(code, name, most_inputs, read) {code, #name, most_inputs, read},
constexpr Builtin kBuiltins[] = {TFLITE_OPS_BUILTINS(TFLITE_OPS_ROW)};

// In the order of CustomOp.
constexpr Node (*kCustomReaders[])(const CustomReader&) = {
    read_standard_pool,   read_standard_unpool, read_standard_transposed_conv,
    read_tensorflow_pool, read_own_pool,        read_own_unpool};
static_assert(std::size(kCustomReaders) == std::size(kRegisteredNames));

}  // namespace

Node read_builtin_op(const Subgraph& subgraph, const Subgraph::Node& node) {
  for (const Builtin& builtin : kBuiltins) {
    if (builtin.code != node.builtin) continue;
    const BuiltinReader reader(subgraph, node);
    require(reader.input_count() <= builtin.most_inputs, "it has more inputs than we know the meaning of");
    Node read = builtin.read(reader);
    read.name = builtin.name;
    return read;
  }
  fail("we have no kernel for this op");
}

Node read_custom_op(CustomOp op, const CustomReader& node) {
  Node read = naming(name_of(op), [&] { return kCustomReaders[static_cast<int>(op)](node); });
  read.name = name_of(op);
  read.must_be_taken = true;
  return read;
}

}  // namespace tflite_ops
