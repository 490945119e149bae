// A call that is the user's own host code. It is loaded into the worker, and its calls of CUDA's
// runtime arrive in capture/runtime.
#pragma once

#include "capture/call.h"

extern const CallSource HOST_CODE;
