// The former name of few_rows.cuh, which users' copies of stage 13 include.
#pragma once

#include "few_rows.cuh"
