// The former name of dependent_launch.cuh, which users' copies of stages may include.
#pragma once

#include "dependent_launch.cuh"
