//! Finds the recent stores whose bytes a load reads.

use crate::memory::Address;

const BUCKETS: usize = 1024;

/// A store's part within one aligned word.
#[derive(Clone, Copy, Default)]
struct Piece {
    word: u32,
    bytes: u8,
    /// Its micro-operation's number.
    at: u64,
    /// The number of the previous piece in its bucket; 0 is none.
    previous: u64,
}

/// Recent pieces in a ring, chained by address, newest first.
pub struct Stores {
    pub reach: u64,
    ring: Vec<Piece>,
    newest: Box<[u64; BUCKETS]>,
    count: u64,
}

/// The aligned words that an access touches, each with a bit for each of its bytes.
#[inline]
fn pieces(address: Address, size: u8) -> impl Iterator<Item = (u32, u8)> {
    let bytes = ((1u32 << size) - 1) << (address % 4);
    (0..(address % 4 + u32::from(size)).div_ceil(4)).map(move |i| (address / 4 + i, (bytes >> (4 * i) & 15) as u8))
}

impl Stores {
    /// Remembers stores for `reach` micro-operations, each of which leaves at most three pieces.
    pub fn new(reach: u64) -> Stores {
        let ring = vec![Piece::default(); (3 * reach as usize + 1).next_power_of_two()];
        Stores { reach, ring, newest: Box::new([0; BUCKETS]), count: 0 }
    }

    #[inline]
    pub fn store(&mut self, address: Address, size: u8, at: u64) {
        for (word, bytes) in pieces(address, size) {
            self.count += 1;
            let previous = std::mem::replace(&mut self.newest[word as usize % BUCKETS], self.count);
            let slot = self.count as usize & (self.ring.len() - 1);
            self.ring[slot] = Piece { word, bytes, at, previous };
        }
    }

    /// Calls `found` with how many micro-operations back each store lies that last wrote one of these bytes.
    #[inline]
    pub fn load(&self, address: Address, size: u8, at: u64, mut found: impl FnMut(u16)) {
        for (word, mut wanted) in pieces(address, size) {
            let mut number = self.newest[word as usize % BUCKETS];
            while wanted != 0 && number != 0 && self.count - number < self.ring.len() as u64 {
                let piece = &self.ring[number as usize & (self.ring.len() - 1)];
                if at - piece.at >= self.reach {
                    break;
                }
                if piece.word == word && piece.bytes & wanted != 0 {
                    wanted &= !piece.bytes;
                    found((at - piece.at) as u16);
                }
                number = piece.previous;
            }
        }
    }
}
