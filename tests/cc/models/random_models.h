// Valid models of every form that the library runs, and ways to spoil them.
#pragma once

#include "models/builder.h"
#include "models/choices.h"

namespace tflite_ops::test {

// `size` is roughly the longest side of a picture.

// A pool and its unpool, of any dialect, rank, layout, type and index convention.
Model random_pair(Choices& choices, int size);

// Convolution2DTransposeBias alone, with weights that are constant, dequantized or an input.
Model random_transposed_conv(Choices& choices, int size);

// Our ops among the builtin ones that the delegate fuses.
Model random_network(Choices& choices, int size);

// The same in int8 or uint8, with scales that leave no rounding in doubt.
Model random_quantized_network(Choices& choices, int size);

// The same nodes, with inputs of another batch, height and width. Its values are not those of the results.
Model with_other_size(Choices& choices, Model model);

// Changes one shape, type, option, index or connection to something arbitrary.
void damage(Choices& choices, Model& model);

}  // namespace tflite_ops::test
