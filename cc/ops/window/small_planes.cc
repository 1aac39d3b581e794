#include "ops/window/small_planes.h"

#include "kernels/table.h"

namespace tflite_ops {
namespace {

// A block has a multiple of this many planes, which fills the tiles of the transposition.
constexpr int64_t kPlaneMultiple = 16;

// Whether rows are so short, or have so many windows in the padding, that vectors along them do not pay.
bool has_short_rows(const WindowPlan& plan) {
  constexpr int64_t kLeastInnerWindows = 8;
  constexpr int64_t kLeastWindowsWithEdges = 16;
  const Axis& x = plan.geometry.x;
  const int64_t inner = inner_windows(x).size();
  const int bytes = lane_bytes(size_of(plan.pooled.type), size_of(plan.indices.type));
  if (inner * bytes < window_kernels(0).vector_bytes) return true;
  return x.stride > 2 || inner < (inner < x.pooled ? kLeastWindowsWithEdges : kLeastInnerWindows);
}

}  // namespace

SmallPlanes::Planes::Planes(Type element_type, int64_t plane_pixels)
    : type(element_type),
      pixels(plane_pixels),
      bytes(pixels * size_of(type)),
      transpose(window_kernels().transpose(type)) {}

SmallPlanes::SmallPlanes(const WindowPlan& plan)
    : geometry_(plan.geometry),
      full_(plan.full.type, full_pixels(geometry_)),
      pooled_(plan.pooled.type, count_elements(plan.pooled.shape) / geometry_.images),
      indices_(plan.indices.type, pooled_.pixels) {}

std::optional<SmallPlanes> SmallPlanes::of(const WindowPlan& plan) {
  const Geometry& g = plan.geometry;
  const bool is_empty = count_elements(plan.pooled.shape) == 0 || count_elements(plan.full.shape) == 0;
  if (is_empty || g.channels != 1 || g.images < kPlaneMultiple || !has_short_rows(plan)) return std::nullopt;
  SmallPlanes planes(plan);
  const int64_t plane_bytes = planes.full_.bytes + planes.pooled_.bytes + planes.indices_.bytes;
  if (plane_bytes > kMostBlockBytes / kPlaneMultiple) return std::nullopt;

  const Caches& caches = profile().caches;
  const int64_t fitting = std::min(caches.plane_block_bytes, kMostBlockBytes) / plane_bytes;
  planes.block_ = std::clamp(fitting, kPlaneMultiple, g.images) / kPlaneMultiple * kPlaneMultiple;
  planes.blocks_per_task_ = ceil_div(caches.window_task_bytes, planes.block_ * plane_bytes);
  return planes;
}

WindowOptions SmallPlanes::block_options(WindowOptions options) {
  options.layout = Layout::kChannelsLast;
  if (options.index != IndexConvention::kWindow) options.index = IndexConvention::kPlane;
  return options;
}

TensorSpec SmallPlanes::block_spec(const WindowOptions& options, TensorSpec spec) const {
  spec.shape = spatial_sizes(options, spec.shape);
  spec.shape.insert(spec.shape.begin(), 1);
  spec.shape.push_back(block_);
  return spec;
}

void SmallPlanes::to_channels(const Planes& planes, const void* tensor, int64_t first, void* block) const {
  planes.transpose(static_cast<const char*>(tensor) + first * planes.bytes, block_, planes.pixels, block);
}

void SmallPlanes::to_planes(const Planes& planes, const void* block, int64_t first, void* tensor) const {
  planes.transpose(block, planes.pixels, block_, static_cast<char*>(tensor) + first * planes.bytes);
}

void SmallPlanes::count_through_planes(void* indices, int64_t first) const {
  if (geometry_.period == 1) return;
  with_index_type(indices_.type, [&](auto zero) {
    using Index = decltype(zero);
    for (int64_t plane = first; plane < first + block_; ++plane) {
      const auto start = static_cast<Index>(flat_index(geometry_, plane, 0, 0));
      Index* values = static_cast<Index*>(indices) + plane * indices_.pixels;
      for (int64_t i = 0; i < indices_.pixels; ++i) values[i] += start;
    }
  });
}

}  // namespace tflite_ops
