# The default recipe at about twice the speed, and the one that trained the shipped weights.
# It needs a C++ compiler, and a processor or GPU with bfloat16.
fit: {compile: true, precision: bf16-mixed}
