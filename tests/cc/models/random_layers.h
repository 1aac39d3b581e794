// The pieces that random pairs and random networks share.
#pragma once

#include "models/builder.h"
#include "models/choices.h"

namespace tflite_ops::test {

int random_channels(Choices& choices);
Activation random_activation(Choices& choices);

// A window that fits these sizes, with SAME or VALID padding. One that `tiles` has its kernel for a stride.
Window random_window(Choices& choices, const Ints& sizes, bool tiles, bool dilates);

// A pool, and what its unpool needs to know.
struct Level {
  int input;
  Window window;
  Dialect dialect;
  Pooled pooled;
};

Level add_standard_pool(Choices& choices, Builder& builder, int x, Dialect dialect, bool tiles);
Level add_own_pool(Choices& choices, Builder& builder, int x, const char* layout);
int add_unpool(Choices& choices, Builder& builder, Level level, int values);

}  // namespace tflite_ops::test
