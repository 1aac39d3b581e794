// tflite_ops::OpResolver over a base of the same shape as TFLite's, whose headers no package ships.
#include <tflite_ops_resolver.h>

#include <cstdio>
#include <initializer_list>

struct TfLiteRegistration {
  void* functions[5];
  int builtin_code;
  const char* custom_name;
};

enum BuiltinOperator { kAdd };

class Stock {
 public:
  explicit Stock(const char* name) : theirs_{{}, 0, name} {}
  virtual ~Stock() = default;
  virtual const TfLiteRegistration* FindOp(BuiltinOperator, int) const { return &theirs_; }
  virtual const TfLiteRegistration* FindOp(const char*, int) const { return &theirs_; }

 private:
  TfLiteRegistration theirs_;
};

int main() {
  const tflite_ops::OpResolver<Stock> original("theirs");
  const auto copy = original;
  const Stock& resolver = copy;
  for (const char* name : {"MaxUnpooling2D", "Other"}) std::puts(resolver.FindOp(name, 1)->custom_name);
  std::puts(copy.FindOp(kAdd, 1)->custom_name);
}
