#pragma once

/* Marks what libkrait.so exports. All else in it is hidden. */
#define KRAIT_API __attribute__((visibility("default")))
