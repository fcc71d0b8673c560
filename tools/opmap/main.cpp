#include "commands.hpp"

int main(int argc, char** argv) { return opmap::command::run_command({argv + 1, argv + argc}); }
