//! Names and quantities for people.

use proptest::prelude::*;
use warpath_profile::Kind;
use warpath_profile::testing::Recorder;
use warpath_profile::text::{bytes, count, duration, percent, printable, short_kernel_name, short_name};

use crate::{open, seeded};

#[test]
fn long_cpp_names_keep_what_tells_them_apart() {
    for (name, short) in [
        ("saxpy", "saxpy"),
        ("saxpy(int, float*)", "saxpy"),
        ("void scale<float, 4>(float*)", "scale<float, 4>"),
        ("std::vector<int, std::allocator<int> > make<int>(unsigned long)", "make<int>"),
        ("void at::(anonymous namespace)::k<4, at::Add<float, (1)<(2)>, int>(int)", "at::k<…>"),
        ("Solver::step(int) const", "Solver::step"),
        ("main::{lambda(int)#1}::operator()(int) const", "main::{lambda}::operator()"),
        ("operator<<(std::ostream&, Grid const&)", "operator<<"),
        ("laplace_operator(thrust::complex<float>*, int)", "laplace_operator"),
        ("operator new(unsigned long)", "operator new"),
        ("<app::Grid as core::ops::Drop>::drop", "<app::Grid as core::ops::Drop>::drop"),
        ("app::main::{{closure}}", "app::main::{{closure}}"),
        ("unpaired::a<b(", "unpaired::a<b("),
    ] {
        assert_eq!(short_name(name), short);
    }
}

#[test]
fn a_kernel_keeps_the_telling_word_of_its_arguments() {
    let elementwise = "void at::native::elementwise_kernel<128, 2, at::native::gpu_kernel_impl_nocast<INNER>(at::Iter&)::{lambda(int)#1}>(int)";
    for (inner, short) in [
        (
            "at::BinaryFunctor<float, at::binary_internal::MulFunctor<float> >",
            "elementwise_kernel<MulFunctor…>",
        ),
        (
            "at::direct_copy_kernel_cuda(at::TensorIteratorBase&)::{lambda()#3}",
            "elementwise_kernel<direct_copy_kernel_cuda…>",
        ),
    ] {
        assert_eq!(short_kernel_name(&elementwise.replace("INNER", inner)), short);
    }
    assert_eq!(short_kernel_name("app::saxpy(float*)"), "app::saxpy");
}

#[test]
fn quantities_round_into_the_next_unit() {
    let durations = [0, 999, 9_994, 9_996, 999_499, 999_500, 2_100_000_000, 1_200_000_000_000];
    assert_eq!(
        durations.map(duration),
        ["0", "999 ns", "9.99 µs", "10.0 µs", "999 µs", "1.00 ms", "2.10 s", "20.0 min"]
    );
    assert_eq!([1023, 12288, u64::MAX].map(bytes), ["1023 B", "12.0 KiB", "16.0 EiB"]);
    assert_eq!([0, 999, 1000, 81_204_000].map(count), ["0", "999", "1,000", "81,204,000"]);
    assert_eq!([0, 1, 620, 999, 1000].map(|part| percent(part, 1000)), ["0%", "<1%", "62%", ">99%", "100%"]);
}

#[test]
fn kernel_names_are_demangled_or_left_alone() {
    let deep = format!("_Z1f{}i", "P".repeat(60_000));
    let names = [
        ("_Z5saxpyifPf", "saxpy(int, float, float*)"),
        ("_ZN3app5saxpy17h0123456789abcdefE", "app::saxpy"),
        ("_RNvCs1234_3app5saxpy", "app::saxpy"),
        ("i", "i"),
        ("_Zebra", "_Zebra"),
        (&deep, &deep),
    ];
    let mut run = Recorder::new(1);
    for (mangled, _) in names {
        run.cell(&[], Kind::Kernel, mangled);
    }
    let profile = open([run]);
    let read: Vec<_> =
        profile.processes[0].cells.iter().map(|cell| profile.catalog.name(cell.name)).collect();
    assert_eq!(read, names.map(|(_, name)| name));
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn any_name_is_shortened_and_made_printable(name in "(operator|::|[<>(){} é\x1b\n-]|a|.){0,12}") {
        prop_assert!(!printable(&short_kernel_name(&name)).contains(char::is_control));
    }
}
