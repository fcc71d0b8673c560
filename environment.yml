name: opmap
channels:
  - conda-forge
dependencies:
  - cxx-compiler
  - cmake
  - ninja
  - ccache
  - libonnx=1.22
  - libprotobuf
  - eigen
  - catch2=3
  - benchmark
  - cli11
  - nlohmann_json
  - flatbuffers
  - libzip
  - nanobind
  - onednn=3
  - onnxruntime-cpp=*=*cpu
  - python=3.11
  - onnx=1.22
  - onnxruntime=1.26=*cpu
  - clang-format=22
  - clang-tools=22
  - clang-22  # has the builtin headers that clang-tidy needs
  - ruff
  - mypy
