/* Pools and unpools a 2x2 picture. It needs no runtime. */
#include <stdio.h>
#include <stdlib.h>
#include <tflite_ops.h>

static void require(int succeeded) {
  if (succeeded) return;
  fprintf(stderr, "%s\n", tflite_ops_last_error());
  exit(1);
}

int main(void) {
  const int64_t kernel[] = {2, 2}, sizes[] = {1, 2, 2, 1};
  const TfliteOpsWindow window = {.kernel = {kernel, 2}};
  TfliteOpsPlan *pool, *unpool;
  require(tflite_ops_plan_pool(&window, (TfliteOpsList){sizes, 4}, "float32", "int32", &pool) ==
          TFLITE_OPS_OK);
  const TfliteOpsList pooled = tflite_ops_plan_output_shape(pool);
  require(tflite_ops_plan_unpool(&window, pooled, "float32", pooled, "int32", &unpool) == TFLITE_OPS_OK);

  const float x[] = {0, 5, 5, 0};
  float value, y[4];
  int32_t index;
  require(tflite_ops_pool(pool, x, &value, &index) == TFLITE_OPS_OK);
  require(tflite_ops_unpool(unpool, &value, &index, y) == TFLITE_OPS_OK);
  printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);
  tflite_ops_plan_destroy(pool);
  tflite_ops_plan_destroy(unpool);
  return 0;
}
