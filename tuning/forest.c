#include "tuning/forest.h"

#include "core/memory.h"

#include <math.h>
#include <stdlib.h>

enum {
    TREES = 24,
    SPLITS_TRIED = 6
};

typedef struct {
    size_t feature;
    float most_on_left;
    size_t right; // 0 in a leaf. The left branch follows its node
    double mean;
} Node;

struct Forest {
    Node *nodes;
    size_t count;
    size_t roots[TREES];
};

// How much of the squared error the split removes, plus a constant. -1 if it separates nothing.
static double worth(const Observation *observations, size_t count, Node split)
{
    double sums[2] = {0};
    double sizes[2] = {0};
    for (const Observation *at = observations; at < observations + count; at++) {
        const int side = at->features[split.feature] > split.most_on_left;
        sums[side] += at->score;
        sizes[side]++;
    }
    return sizes[0] * sizes[1] > 0 ? sums[0] * sums[0] / sizes[0] + sums[1] * sums[1] / sizes[1]
                                   : -1;
}

static void grow(Forest *forest, Observation *observations, size_t count, size_t feature_count,
                 unsigned short seed[3])
{
    Node node = {0};
    double best = -1;
    for (size_t turn = 0, tried = 0; count > 1 && tried < SPLITS_TRIED && turn < 4 * feature_count;
         turn++) {
        Node split = {.feature = (size_t)nrand48(seed) % feature_count};
        split.most_on_left = observations[(size_t)nrand48(seed) % count].features[split.feature];
        const double of_split = worth(observations, count, split);
        tried += of_split >= 0;
        node = of_split > best ? split : node;
        best = fmax(best, of_split);
    }
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        const Observation observation = observations[i];
        node.mean += observation.score / (double)count;
        if (observation.features[node.feature] <= node.most_on_left) {
            observations[i] = observations[left];
            observations[left++] = observation;
        }
    }
    const size_t place = forest->count++;
    if (best >= 0) {
        grow(forest, observations, left, feature_count, seed);
        node.right = forest->count;
        grow(forest, observations + left, count - left, feature_count, seed);
    }
    forest->nodes[place] = node;
}

Forest *forest_grow(Observation *observations, size_t count, size_t feature_count,
                    unsigned short seed[3])
{
    Forest *forest = memory_zeroed(1, sizeof *forest);
    forest->nodes = memory_zeroed(2 * count * TREES, sizeof(Node));
    for (size_t tree = 0; tree < TREES; tree++) {
        forest->roots[tree] = forest->count;
        grow(forest, observations, count, feature_count, seed);
    }
    return forest;
}

void forest_free(Forest **forest)
{
    if (*forest != NULL) {
        free((*forest)->nodes);
        free(*forest);
    }
}

double forest_hope(const Forest *forest, const float *features)
{
    double sum = 0;
    double squares = 0;
    for (size_t tree = 0; tree < TREES; tree++) {
        const Node *node = &forest->nodes[forest->roots[tree]];
        while (node->right != 0) {
            node = features[node->feature] <= node->most_on_left ? node + 1
                                                                 : &forest->nodes[node->right];
        }
        sum += node->mean;
        squares += node->mean * node->mean;
    }
    const double mean = sum / TREES;
    return mean + sqrt(fmax(squares / TREES - mean * mean, 0));
}
