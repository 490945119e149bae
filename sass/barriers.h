// The barriers of a block, a warpgroup and a cluster. Threads that have exited count as arrived.
#pragma once

#include "sass/machine.h"

void barriers_after_exit(Machine *machine);
