#pragma once
#include <stddef.h>

int write(int descriptor, const void *data, size_t count);
