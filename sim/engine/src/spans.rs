//! Where the keys of a TOML file stand, for messages.

use schemars::JsonSchema;
use serde::Serialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// A key of a TOML file, with dots between its parts. The items of an array count from 0.
#[derive(JsonSchema, Serialize)]
pub struct KeyPlace {
    pub key: String,
    pub line: usize,
    /// For a string of several lines, that of its first.
    pub text_line: Option<usize>,
}

struct Walk<'a> {
    text: &'a str,
    line_ends: Vec<usize>,
    found: Vec<KeyPlace>,
}

impl Walk<'_> {
    fn line(&self, offset: usize) -> usize {
        1 + self.line_ends.partition_point(|&end| end < offset)
    }

    fn table(&mut self, prefix: &str, table: &DeTable) {
        for (key, value) in table {
            self.value(format!("{prefix}{}", key.get_ref()), key.span().start, value);
        }
    }

    fn value(&mut self, key: String, start: usize, value: &Spanned<DeValue>) {
        let (span, mut text_line) = (value.span(), None);
        match value.get_ref() {
            DeValue::Table(table) => self.table(&format!("{key}."), table),
            DeValue::Array(items) => {
                let tables = items.iter().enumerate().filter(|(_, item)| item.get_ref().is_table());
                tables.for_each(|(at, item)| self.value(format!("{key}.{at}"), item.span().start, item));
            }
            // A line break right after the opening quotes is no part of the string.
            DeValue::String(_) if self.text[span.clone()].contains('\n') => text_line = Some(self.line(span.start + 4)),
            _ => {}
        }
        self.found.push(KeyPlace { key, line: self.line(start), text_line });
    }
}

pub fn key_places(text: &str) -> Vec<KeyPlace> {
    let mut walk = Walk { text, line_ends: text.match_indices('\n').map(|(at, _)| at).collect(), found: Vec::new() };
    walk.table("", DeTable::parse_recoverable(text).0.get_ref());
    walk.found
}
