#!/usr/bin/env bash
# Build the real PyCUDA with no CUDA toolkit, into a folder of its own: build.sh PYTHON FOLDER
set -euo pipefail
python=$(command -v "$1") folder=$(realpath -m "$2")
[[ $python = /* ]] || python=$PWD/$python
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
"$python" -m pip install --quiet --no-deps --target cuda "nvidia-cuda-runtime==13.*" "nvidia-cuda-profiler-api==13.*"
"$python" -m pip download --quiet --no-deps --no-build-isolation --no-binary pycuda pycuda==2026.1
tar xf pycuda-*.tar.gz
cc -shared -xc /dev/null -Wl,-soname,libcuda.so.1 -o libcuda.so
cd pycuda-*/
cat > siteconf.py <<SETTINGS
CUDA_ROOT = "$scratch/cuda/nvidia/cu13"
CUDA_ENABLE_CURAND = False
CUDADRV_LIB_DIR = ["$scratch"]
CXXFLAGS = ["-O0", "-g0", "-w"]
LDFLAGS = ["-Wl,--no-as-needed", "-L$scratch", "-lcuda"]
SETTINGS
"$python" -m pip install --quiet --no-build-isolation --upgrade --target "$folder" .
mkdir -p "$folder/include"
cp "$scratch/cuda/nvidia/cu13/include/cuda.h" "$folder/include"
