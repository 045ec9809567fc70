# FPFH in place of the learned descriptor, for comparison: regpipe register --config fpfh
describe: {method: fpfh}
