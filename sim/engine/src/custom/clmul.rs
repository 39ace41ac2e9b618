//! The carry-less product of two 64-bit words: by the host's own instruction if it has one.

#[inline]
pub fn clmul(x: u64, y: u64) -> u128 {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("pclmulqdq") {
        // SAFETY: all that the function asks is that the processor has this instruction, which was just checked.
        #[expect(unsafe_code, reason = "it takes a tenth of the host instructions; see `make benchmark`")]
        return unsafe { pclmulqdq(x, y) };
    }
    portable(x, y)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "pclmulqdq")]
fn pclmulqdq(x: u64, y: u64) -> u128 {
    use std::arch::x86_64::{_mm_clmulepi64_si128, _mm_cvtsi64_si128, _mm_cvtsi128_si64, _mm_srli_si128};

    let product = _mm_clmulepi64_si128::<0>(_mm_cvtsi64_si128(x as i64), _mm_cvtsi64_si128(y as i64));
    let [low, high] = [product, _mm_srli_si128::<8>(product)].map(|half| _mm_cvtsi128_si64(half) as u64);
    u128::from(high) << 64 | u128::from(low)
}

#[inline(never)]
fn portable(x: u64, y: u64) -> u128 {
    let part = |i: u32, j: u32| u128::from(of_halves((x >> i) as u32, (y >> j) as u32)) << (i + j);
    if (x | y) >> 32 == 0 { part(0, 0) } else { part(0, 0) ^ part(0, 32) ^ part(32, 0) ^ part(32, 32) }
}

/// Integer products of every fourth bit: at most 8 terms meet in a column, so no carry reaches the next one.
fn of_halves(x: u32, y: u32) -> u64 {
    const COLUMNS: u64 = 0x1111_1111_1111_1111;
    let part = |value: u32, index: usize| u64::from(value) & COLUMNS << (index % 4);
    let column = |k: usize| (0..4).fold(0, |sum, i| sum ^ part(x, i).wrapping_mul(part(y, 4 + k - i))) & COLUMNS << k;
    column(0) | column(1) | column(2) | column(3)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    fn word() -> impl Strategy<Value = u64> {
        (prop_oneof![any::<u64>(), Just(u64::MAX)], prop_oneof![Just(0), Just(32), 0..64]).prop_map(|(x, by)| x >> by)
    }

    proptest! {
        #[test]
        fn with_and_without_the_hosts_instruction_it_is_shift_and_xor(x in word(), y in word()) {
            let expected = (0..64).filter(|bit| y >> bit & 1 == 1).fold(0, |sum, bit| sum ^ u128::from(x) << bit);
            prop_assert_eq!((super::clmul(x, y), super::portable(x, y)), (expected, expected));
        }
    }
}
