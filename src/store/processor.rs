//! Vector instructions, chosen at run time so that one binary suits every processor.

#![allow(unsafe_code, reason = "calling code for instructions that the processor was just found to have")]

/// Runs `work` as compiled for AVX2 where there is that. Only code inlined into it gains, so mark the closure
/// `#[inline(always)]` and write plain loops over slices.
#[inline(always)]
pub(crate) fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("bmi2") {
        #[target_feature(enable = "avx2,bmi1,bmi2")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the processor has each feature that the function enables.
        return unsafe { with_avx2(work) };
    }
    work()
}
