#include "delegate/resolver.h"

#include <cstring>
#include <list>
#include <mutex>

#include "delegate/half_inputs.h"
#include "delegate/partition.h"
#include "layers/list.h"
#include "tflite/context.h"

namespace tflite_ops {
namespace {

struct State {
  // Made on the first Prepare, when the node's tensors are known and an error can be reported.
  std::optional<Partition> partition;
  HalfInputs half_inputs;
};

template <CustomOp Op>
abi::Status prepare(abi::Context* context, abi::Node* node) {
  return guarded(context, [&] {
    if (!node->user_data) throw std::bad_alloc();
    auto& [partition, half_inputs] = *static_cast<State*>(node->user_data);
    if (!partition) {
      check_abi(*context);
      partition.emplace(std::vector{read_custom_op(Op, CustomReader(*context, *node, nullptr))});
    }
    half_inputs.keep(*context, *node);
    partition->prepare(*context, *node);
  });
}

abi::Status invoke(abi::Context* context, abi::Node* node) {
  return guarded(context, [&] { static_cast<State*>(node->user_data)->partition.value().invoke(*context); });
}

template <CustomOp Op>
constexpr abi::Registration kRegistration = {
    .init = [](abi::Context*, const char*, size_t) -> void* { return new (std::nothrow) State; },
    .free = [](abi::Context*, void* state) { delete static_cast<State*>(state); },
    .prepare = prepare<Op>,
    .invoke = invoke,
    .builtin_code = abi::kCustom,
    .custom_name = kRegisteredNames[static_cast<int>(Op)],
    .version = 1};

// Only tflite-runtime exports AddCustom. On every runtime we can instead point the resolver at a copy of its
// virtual table in which FindOp(const char*, int) is ours. That rests on the C++ ABI and on this slot.
#ifdef _WIN32
constexpr int kFindCustomSlot = 0;  // Microsoft's ABI has overloads in reverse order.
#else
constexpr int kFindCustomSlot = 1;
#endif
using FindCustom = const abi::Registration* (*)(const void* resolver, const char* name, int version);

struct VirtualTable {
  void* const* original;
  void* header[2];  // What either ABI keeps before the slots, such as the type.
  void* slots[16];  // OpResolver has eight.
};

void* const*& slots_of(const void* resolver) {
  return *static_cast<void* const**>(const_cast<void*>(resolver));
}

const abi::Registration* find_custom(const void* resolver, const char* name, int version) {
  if (const abi::Registration* ours = find_registration(name)) return ours;
  const auto* table = reinterpret_cast<const VirtualTable*>(
      reinterpret_cast<const char*>(slots_of(resolver)) - offsetof(VirtualTable, slots));
  return reinterpret_cast<FindCustom>(table->original[kFindCustomSlot])(resolver, name, version);
}

// The table's true length is unknown, so this reads on into the constants that follow it.
[[gnu::no_sanitize_address]] void copy_slots(VirtualTable& table) {
  const auto* from = static_cast<void* const volatile*>(table.original) - std::size(table.header);
  for (void*& slot : table.header) slot = *from++;
  for (void*& slot : table.slots) slot = *from++;
}

}  // namespace

const abi::Registration* find_registration(const char* name) {
  static constexpr const abi::Registration* kAll[] = {
      &kRegistration<CustomOp::kStandardPool>,   &kRegistration<CustomOp::kStandardUnpool>,
      &kRegistration<CustomOp::kTransposedConv>, &kRegistration<CustomOp::kTensorFlowPool>,
      &kRegistration<CustomOp::kOwnPool>,        &kRegistration<CustomOp::kOwnUnpool>};
  const std::optional<CustomOp> op = custom_op_named(name);
  return op ? kAll[static_cast<int>(*op)] : nullptr;
}

void resolve_in_place(abi::Context& context, int index, CustomOp op) {
  abi::Node* node;
  abi::Registration* theirs;
  if (context.GetNodeAndRegistration(&context, index, &node, &theirs) != abi::kOk)
    fail("tflite-ops: the runtime has no node ", index);
  if (theirs->free) theirs->free(&context, node->user_data);
  // Field by field, as the runtime's struct may be shorter than ours.
  const abi::Registration& ours = *find_registration(name_of(op));
  theirs->init = ours.init;
  theirs->free = ours.free;
  theirs->prepare = ours.prepare;
  theirs->invoke = ours.invoke;
  theirs->custom_name = ours.custom_name;
  node->user_data = ours.init(&context, nullptr, 0);
}

void extend_resolver(void* resolver) {
  if (!resolver) fail("the op resolver is null");
  void* const* original = slots_of(resolver);
  const auto find = reinterpret_cast<FindCustom>(original[kFindCustomSlot]);
  if (find == find_custom) return;
  // Every stock resolver has this op.
  constexpr char kKnown[] = "TFLite_Detection_PostProcess";
  const abi::Registration* known = find(resolver, kKnown, 1);
  if (!known || known->builtin_code != abi::kCustom || !known->custom_name ||
      std::strcmp(known->custom_name, kKnown) != 0) {
    fail(
        "this runtime's op resolver does not have the ABI that tflite-ops knows; load tflite-ops as a "
        "delegate instead");
  }

  // Resolvers may live until the process ends, and so must their tables.
  static std::mutex mutex;
  static auto& tables = *new std::list<VirtualTable>;
  const std::lock_guard lock(mutex);
  auto table = tables.begin();
  while (table != tables.end() && table->original != original) ++table;
  if (table == tables.end()) {
    table = tables.insert(table, {original, {}, {}});
    copy_slots(*table);
    table->slots[kFindCustomSlot] = reinterpret_cast<void*>(find_custom);
  }
  slots_of(resolver) = table->slots;
}

}  // namespace tflite_ops
