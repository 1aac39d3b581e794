// Writes valid options into a folder as a start for fuzz_options, which would take long to find a flexbuffer.
#include <fstream>

#include "models/random_models.h"

using namespace tflite_ops::test;

int main(int, char** arguments) {
  for (uint32_t seed = 0; seed < 32; ++seed) {
    Choices choices(seed);
    Model model = random_pair(choices, 8);
    std::ofstream(std::string(arguments[1]) + "/" + std::to_string(seed))
        << choices.from(model.nodes).options;
  }
}
