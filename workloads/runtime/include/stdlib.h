#pragma once
#include <stddef.h>

_Noreturn void exit(int status);
