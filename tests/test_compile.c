// nvcc and the cache: the ladder on every target, and users' files.
#include "compile/kernel.h"
#include "compile/nvcc.h"
#include "core/parallel.h"
#include "tests/support.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define LAUNCH "// gemmlab: block 32\n// gemmlab: grid 1\n"
#define SIGNATURE \
    "(int M, int N, int K, float a, const float *A, const float *B, float b, float *C)"

enum {
    LAST_STAGE = 12
};
static const char *const GPUS[] = {"t4", "a100", "rtx3090", "l4", "h100", "b200", "rtx5090"};

static Status compile(const char *given, const char *gpu_name, Binary *binary, Error *error)
{
    AUTO(kernel_close) Kernel kernel = {0};
    AUTO_FREE Settings *none = memory_zeroed(1, sizeof *none);
    Gpu gpu;
    Launch launch;
    TRY(gpu_by_name(gpu_name, &gpu, error));
    TRY(kernel_open(given, &kernel, error));
    TRY(configuration_make(kernel.file, none, &kernel.configuration, error));
    TRY(binary_compile(&kernel.configuration, gpu.sm, binary, error));
    return configuration_plan(&kernel.configuration, &GEMM_DEFAULT, &gpu, &binary->resources,
                              &launch, error);
}

static Binary compiled(const char *given)
{
    Binary binary = {0};
    Error error;
    assert_ok(compile(given, "h100", &binary, &error), error);
    return binary;
}

static const char *refusal(const char *source)
{
    Binary binary;
    Error error;
    assert_int_equal(compile(support_write("k.cu", source), "h100", &binary, &error),
                     STATUS_REFUSED);
    return FORMAT("%s", error.message);
}

static void compile_stage(size_t index, void *errors)
{
    AUTO_FREE char *stage = text_format("%zu", index % LAST_STAGE + 1);
    Binary binary;
    Error error;
    if (compile(stage, GPUS[index / LAST_STAGE], &binary, &error) != STATUS_OK) {
        ((Error *)errors)[index] = error;
    }
}

TEST(every_stage_compiles_and_fits_on_every_target)
{
    const size_t count = COUNT(GPUS) * LAST_STAGE;
    Error *errors = (Error *)support_keep(memory_zeroed(count, sizeof(Error)));
    parallel_for(count, compile_stage, errors);
    for (size_t i = 0; i < count; i++) {
        support_need_toolkit_for(GPUS[i / LAST_STAGE]);
        assert_string_equal(errors[i].message,
                            i == LAST_STAGE - 1
                                ? "it needs sm_80 or later for cp.async, and this GPU is sm_75"
                                : "");
    }
}

TEST(the_machine_code_has_each_stages_idea)
{
    static const char *const CASES[][3] = {
        {"2", "LDG", "LDS"},         {"3", "LDS", "LDG.E.128"},
        {"5", "FFMA", "LDG.E.128"},  {"6", "LDG.E.128", "LDGSTS"},
        {"11", "STS.128", "LDGSTS"}, {"12", "LDGSTS.E.BYPASS.128", "STS.128"},
    };
    for (size_t i = 0; i < COUNT(CASES); i++) {
        const Binary binary = compiled(CASES[i][0]);
        const char *code = assert_status(RUN("nvdisasm", "-c", binary.cubin), 0)->output;
        assert_contains(code, CASES[i][1]);
        assert_lacks(code, CASES[i][2]);
        assert_int_equal(binary.resources.spill_bytes, 0);
    }
}

TEST(a_tutorials_template_compiles_as_it_stands)
{
    const Binary binary = compiled("tests/kernels/tutorial.cu");
    assert_contains(binary.function, "tiledILi32E");
    assert_int_equal(binary.resources.static_shared_bytes, sizeof(float[2][32][32]));
}

TEST(an_entry_line_does_not_change_the_kernel)
{
    const Binary plain = compiled("11");
    const Binary named =
        compiled(support_write("k.cu", FORMAT("// gemmlab: entry double_buffer\n%s",
                                              support_read("kernels/11_double_buffer.cu"))));
    assert_int_equal(named.resources.registers, plain.resources.registers);
    assert_int_equal(named.resources.max_threads, 256);
}

TEST(any_path_works)
{
    const char *source = LAUNCH
        "#include \"my \xC3\xA9.h\"\nextern \"C\" __global__ void k" SIGNATURE " { *C = V; }\n";
    support_write("it's \"$(x)\", `y`/my \xC3\xA9.h", "#define V 1\n");
    setenv("XDG_CACHE_HOME", support_path("c a'c\"h$e"), 1);
    setenv("TMPDIR", support_path("it's \"$(x)\", `y`"), 1);
    assert_string_equal(
        compiled(support_write("it's \"$(x)\", `y`/-a\\ \"b\".cu", source)).function, "k");
}

TEST(an_edited_or_new_header_is_never_missed)
{
    const char *path = support_write(
        "k.cu", LAUNCH "#include \"s ize.h\"\n#include \"edges.cuh\"\n__global__ void k" SIGNATURE
                       " { __shared__ volatile float s[SIZE]; s[M] = a; *C = s[N]; }\n");
    support_write("s ize.h", "#define SIZE 8\n");
    const Binary first = compiled(path);
    assert_string_equal(compiled(path).cubin, first.cubin);
    support_write("s ize.h", "#define SIZE 16\n");
    const Binary edited = compiled(path);
    assert_int_equal(edited.resources.static_shared_bytes, 64);
    assert_string_not_equal(edited.source_hash, first.source_hash);
    support_write("edges.cuh", "#undef SIZE\n#define SIZE 32\n");
    assert_int_equal(compiled(path).resources.static_shared_bytes, 128);
}

TEST(flags_from_the_environment_reach_the_key_and_the_record)
{
    setenv("NVCC_APPEND_FLAGS", "-maxrregcount=24", 1);
    const Binary binary = compiled("3");
    assert_int_equal(binary.resources.registers, 24);
    assert_contains(binary.flags, "-maxrregcount=24");
}

TEST(a_header_that_is_missing_is_looked_for_nearby)
{
    RUN("mkdir", "-p", support_path("a [b]/src"), support_path("a [b]/common/tiles"));
    support_write("a [b]/common/tiles/size.h", "#define SIZE 8\n");
    const char *path = support_write("a [b]/src/k.cu", LAUNCH "#include \"tiles/size.h\"\n");
    assert_fails(GEMMLAB("check", path), 2, FORMAT("try -I '%s'", support_path("a [b]/common")));
    assert_contains(refusal(LAUNCH "#include \"nowhere.h\"\n"), "the header's folder with -I");
}

TEST(faults_in_a_file_are_explained)
{
    assert_contains(refusal(LAUNCH "\n__global__ void k" SIGNATURE " { oops; }\n"),
                    "k.cu(4): error");
    assert_contains(refusal(LAUNCH "__global__ void k(float *A, float *B, float *C, int M) {}\n"),
                    "must take (int M");
    assert_contains(refusal(LAUNCH "template <int T> __global__ void k" SIGNATURE " {}\n"),
                    "gemmlab: entry");
    assert_contains(refusal(LAUNCH "__global__ void k" SIGNATURE " {}\n__global__ void l() {}\n"),
                    "to 2 kernels");
    assert_contains(refusal(LAUNCH "// gemmlab: entry other\n__global__ void k" SIGNATURE " {}\n"),
                    "k.cu(3): error");
    assert_contains(refusal(LAUNCH
                            "// gemmlab: param T 8 in 8\n#define T 16\n__global__ void k" SIGNATURE
                            " {}\n"),
                    "remove its #define");
}

TEST(compiled_code_is_not_taken_for_badly_saved_source)
{
    assert_fails(GEMMLAB("check", compiled("1").cubin), 2, "compiled code");
    assert_fails(GEMMLAB("check", support_write("k.ptx", ".version 8.0\n")), 2, "compiled code");
}

// nvcc calls this for each pass of the preprocessor.
static void use_as_host_compiler(const char *script)
{
    const char *compiler = support_write("g++", FORMAT("#!/bin/sh\n%s\n", script));
    assert_int_equal(chmod(compiler, S_IRWXU), 0);
    setenv("NVCC_APPEND_FLAGS", FORMAT("-ccbin %s", compiler), 1);
}

static const char *write_sized_kernel(void)
{
    support_write("size.h", "#define SIZE 8\n");
    return support_write(
        "k.cu", FORMAT(LAUNCH "#include \"size.h\"\n__global__ void k" SIGNATURE
                              " { __shared__ volatile float s[SIZE]; s[M] = a; *C = s[N]; }"
                              "\n// %s\n",
                       support_path("")));
}

TEST(a_header_that_is_saved_while_nvcc_runs_is_not_missed)
{
    const char *path = write_sized_kernel();
    use_as_host_compiler(FORMAT("g++ \"$@\" || exit\ncase \"$*\" in *__CUDA_ARCH__=*main.cu*)\n"
                                "grep -q 16 '%1$s' || echo '#define SIZE 16' >'%1$s' ;; esac",
                                support_path("size.h")));
    compiled(path);
    assert_contains(support_read(support_path("size.h")), "16");
    assert_int_equal(compiled(path).resources.static_shared_bytes, 64);
}

TEST(a_truncated_file_in_the_cache_is_made_again)
{
    const char *path = write_sized_kernel();
    const Binary first = compiled(path);
    struct stat whole;
    struct stat again;
    assert_int_equal(stat(first.cubin, &whole), 0);
    assert_int_equal(truncate(first.cubin, whole.st_size / 2), 0);
    assert_int_equal(stat(compiled(path).cubin, &again), 0);
    assert_true(again.st_size > whole.st_size * 3 / 4);
}

// The tuner remembers only what is refused, so these are tried again.
TEST(a_shortage_is_the_machines_fault)
{
    static const char *const SHORTAGES[] = {"out of memory", "No space left on device"};
    const char *path = write_sized_kernel();
    for (size_t i = 0; i < COUNT(SHORTAGES); i++) {
        Binary binary;
        Error error;
        use_as_host_compiler(FORMAT("case \"$*\" in *main.cu*) echo 'cc1plus: %s' >&2; exit 1 ;; "
                                    "esac\nexec g++ \"$@\"",
                                    SHORTAGES[i]));
        assert_int_equal(compile(path, "h100", &binary, &error), STATUS_MACHINE);
    }
}

// The host compiler stands in for the user, and interrupts the whole process group.
TEST(ctrl_c_during_a_compilation_leaves_no_scratch_folder)
{
    use_as_host_compiler(FORMAT("printf %%s \"$PWD\" >'%s'\nkill -INT 0", support_path("seen")));
    const ProcessResult *run = RUN("setsid", support_program, "analyze", "1", "--gpu", "h100");
    assert_lacks(assert_status(run, 128 + SIGINT)->errors, "gemmlab:");
    assert_contains(support_read(support_path("seen")), NVCC_FOLDER_PREFIX);
    assert_false(support_exists(support_read(support_path("seen"))));
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        LONG(every_stage_compiles_and_fits_on_every_target),
        LONG(the_machine_code_has_each_stages_idea),
        CASE(a_tutorials_template_compiles_as_it_stands),
        CASE(an_entry_line_does_not_change_the_kernel),
        CASE(any_path_works),
        CASE(an_edited_or_new_header_is_never_missed),
        CASE(flags_from_the_environment_reach_the_key_and_the_record),
        CASE(faults_in_a_file_are_explained),
        CASE(compiled_code_is_not_taken_for_badly_saved_source),
        CASE(a_header_that_is_missing_is_looked_for_nearby),
        CASE(a_header_that_is_saved_while_nvcc_runs_is_not_missed),
        CASE(a_truncated_file_in_the_cache_is_made_again),
        CASE(a_shortage_is_the_machines_fault),
        CASE(ctrl_c_during_a_compilation_leaves_no_scratch_folder),
    };
    return RUN_CASES(cases);
}
