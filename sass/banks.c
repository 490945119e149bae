#include "sass/banks.h"

// An inactive partner agrees.
static bool reads_in_pairs(const Access *access, uint32_t distance)
{
    EACH_LANE_OF(lane, access->lanes) {
        const uint32_t partner = lane ^ distance;
        if ((access->lanes >> partner & 1) != 0 &&
            access->addresses[partner] != access->addresses[lane]) {
            return false;
        }
    }
    return true;
}

int banks_group_lanes(const Access *access)
{
    if (access->bytes <= 4) {
        return LANES;
    }
    const bool merges = access->kind == ACCESS_LOAD && !access->is_matrix &&
                        (reads_in_pairs(access, 1) || reads_in_pairs(access, 2));
    return WAVEFRONT_BYTES / access->bytes * (merges ? 2 : 1);
}

int banks_depth(const Access *access, uint32_t lanes)
{
    // Accesses are aligned, so two of them share either all their banks or none.
    const uint32_t unit_mask = ~(uint32_t)((access->bytes > 4 ? access->bytes : 4) - 1);
    uint32_t words[BANK_COUNT][LANES];
    uint8_t counts[BANK_COUNT] = {0};
    int depth = 0;
    EACH_LANE_OF(lane, lanes) {
        const uint32_t address = (uint32_t)access->addresses[lane] & unit_mask;
        const uint32_t bank = address / 4 % BANK_COUNT;
        int known = 0;
        while (known < counts[bank] && words[bank][known] != address) {
            known++;
        }
        if (known == counts[bank]) {
            words[bank][counts[bank]++] = address;
            depth = known + 1 > depth ? known + 1 : depth;
        }
    }
    return depth;
}

static uint32_t group_mask(int size, int first)
{
    return (size == LANES ? ALL_LANES : (1U << size) - 1) << first;
}

static int units_for(const Access *access, int lanes, int unit_bytes)
{
    return (lanes * access->bytes + unit_bytes - 1) / unit_bytes;
}

// The ideal is one wavefront for each active group. CUPTI asks less of a sparse warp: no more than
// its bytes would fill.
Cost banks_wavefronts(const Access *access)
{
    const int size = banks_group_lanes(access);
    const int packed = units_for(access, __builtin_popcount(access->lanes), WAVEFRONT_BYTES);
    Cost cost = {0};
    for (int first = 0; first < LANES; first += size) {
        const uint32_t lanes = access->lanes & group_mask(size, first);
        cost.actual += banks_depth(access, lanes);
        cost.ideal += lanes != 0 && cost.ideal < packed;
    }
    return cost;
}

// The source passes through L1's banks too, where even lanes that want the same word collide. A
// group takes as many wavefronts as the most lanes that share a bank with one lane, on either side.
Cost banks_async_wavefronts(const Access *from, const Access *to)
{
    const int size = banks_group_lanes(to);
    Cost cost = {0, units_for(to, __builtin_popcount(to->lanes), WAVEFRONT_BYTES)};
    for (int first = 0; first < LANES; first += size) {
        const uint32_t lanes = to->lanes & group_mask(size, first);
        uint32_t readers[BANK_COUNT] = {0};
        uint32_t writers[BANK_COUNT] = {0};
        EACH_LANE_OF(lane, lanes) {
            readers[from->addresses[lane] / 4 % BANK_COUNT] |= from->lanes & 1U << lane;
            writers[to->addresses[lane] / 4 % BANK_COUNT] |= 1U << lane;
        }
        int most = 0;
        EACH_LANE_OF(lane, lanes) {
            const uint32_t at_source = (from->lanes >> lane & 1) != 0
                                           ? readers[from->addresses[lane] / 4 % BANK_COUNT]
                                           : 0;
            const int rivals =
                __builtin_popcount(at_source | writers[to->addresses[lane] / 4 % BANK_COUNT]);
            most = rivals > most ? rivals : most;
        }
        cost.actual += most;
    }
    return cost;
}

Cost banks_sectors(const Access *access, Footprint *footprint)
{
    int sectors = 0;
    uint64_t highest = 0;
    footprint->count = 0;
    EACH_LANE_OF(lane, access->lanes) {
        const uint64_t line = access->addresses[lane] / WAVEFRONT_BYTES;
        // Lanes mostly ascend, and a line above all others needs no search.
        int known = line > highest ? -1 : footprint->count - 1;
        while (known >= 0 && footprint->lines[known] != line) {
            known--;
        }
        if (known < 0) {
            known = footprint->count++;
            footprint->lines[known] = line;
            footprint->sectors[known] = 0;
            highest = line > highest ? line : highest;
        }
        const uint8_t sector = (uint8_t)(1U << (access->addresses[lane] / SECTOR_BYTES % 4));
        sectors += (footprint->sectors[known] & sector) == 0;
        footprint->sectors[known] |= sector;
    }
    const int packed = units_for(access, __builtin_popcount(access->lanes), SECTOR_BYTES);
    return (Cost){sectors, packed < sectors ? packed : sectors};
}
