// Truncated division floats two nested diamonds in TurboFan's graph. Make the trace with
//   node --allow-natives-syntax --trace-turbo examples/divide.js
function share(total, parts) {
  return ((total | 0) / (parts | 0)) | 0;
}
%PrepareFunctionForOptimization(share);
share(84, 2);
%OptimizeFunctionOnNextCall(share);
share(84, 2);
