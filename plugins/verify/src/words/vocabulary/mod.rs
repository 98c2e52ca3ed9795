//! The words of all three languages in one hash table, which the compiler builds.

mod chinese;
mod english;
mod russian;

use super::sense::{Senses, UNFINISHED};

struct Language {
    /// Lower-case entries with commas between them. A final `~` stands for each of the endings.
    words: &'static [(Senses, &'static str)],
    endings: &'static [&'static str],
}

const SLOTS: usize = 1 << 13;

struct Table([(Key, Senses); SLOTS]);

#[allow(long_running_const_eval)]
static TABLE: Table = {
    let mut table = Table([(Key(0), 0); SLOTS]);
    table.learn(&english::ENGLISH);
    table.learn(&chinese::CHINESE);
    table.learn(&russian::RUSSIAN);
    table
};

/// The FNV-1a hash of a word or a phrase, without its spaces.
#[derive(Clone, Copy)]
pub(super) struct Key(u64);

impl Key {
    pub(super) const EMPTY: Self = Self(0xcbf2_9ce4_8422_2325);

    pub(super) const fn with_byte(self, byte: u8) -> Self {
        Self((self.0 ^ byte as u64).wrapping_mul(0x0100_0000_01b3))
    }

    /// Folds case, and the letters that are typed in two ways.
    pub(super) fn with(self, letter: char) -> Self {
        let letter = match letter {
            '’' => '\'',
            'ё' | 'Ё' => 'е',
            'А'..='Я' => char::from_u32(letter as u32 + 0x20).unwrap_or(letter),
            _ => letter.to_ascii_lowercase(),
        };
        letter.encode_utf8(&mut [0; 4]).bytes().fold(self, Self::with_byte)
    }

    pub(super) fn senses(self) -> Senses {
        TABLE.0[TABLE.slot(self)].1
    }
}

impl Table {
    const fn slot(&self, key: Key) -> usize {
        let mut slot = (key.0 ^ (key.0 >> 32)) as usize % SLOTS;
        while self.0[slot].1 != 0 && self.0[slot].0.0 != key.0 {
            slot = (slot + 1) % SLOTS;
        }
        slot
    }

    const fn add(&mut self, key: Key, senses: Senses) {
        let slot = self.slot(key);
        self.0[slot] = (key, self.0[slot].1 | senses);
    }

    const fn learn(&mut self, language: &Language) {
        let mut row = 0;
        while row < language.words.len() {
            let (senses, entries) = language.words[row];
            self.add_entries(entries.as_bytes(), senses, language.endings);
            row += 1;
        }
    }

    const fn add_entries(&mut self, mut entries: &[u8], senses: Senses, endings: &[&str]) {
        let mut key = Key::EMPTY;
        while let [byte, rest @ ..] = entries {
            // Chinese has no spaces, so each character, known by its first byte, is read as a word.
            if matches!(byte, b' ' | 0xe3..) && key.0 != Key::EMPTY.0 {
                self.add(key, UNFINISHED);
            }
            match byte {
                b',' => key = Key::EMPTY,
                b' ' | b'\n' => {}
                b'~' => self.add_forms(key, senses, endings),
                _ => {
                    key = key.with_byte(*byte);
                    if matches!(rest, [] | [b',', ..]) {
                        self.add(key, senses);
                    }
                }
            }
            entries = rest;
        }
    }

    const fn add_forms(&mut self, stem: Key, senses: Senses, mut endings: &[&str]) {
        while let [ending, others @ ..] = endings {
            let (mut key, mut bytes) = (stem, ending.as_bytes());
            while let [byte, rest @ ..] = bytes {
                (key, bytes) = (key.with_byte(*byte), rest);
            }
            self.add(key, senses);
            endings = others;
        }
    }
}
