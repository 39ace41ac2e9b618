#pragma once

int putchar(int character);
int puts(const char *text);
