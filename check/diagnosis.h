// Why a C is wrong. A sample of its elements is held against what the usual mistakes would give.
#pragma once

#include "check/matrices.h"

// For matrices whose C has just been judged wrong. Adds `hints`, a list of sentences, and where
// only a part of C is wrong `map`, the lines of a picture. It adds nothing for a group, or a very
// large C.
void diagnosis_make(const Matrices *matrices, json_t *result);
