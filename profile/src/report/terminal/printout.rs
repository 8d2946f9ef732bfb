//! Text for a terminal: safe whatever it holds, no wider than the window, and coloured only where wanted.

use anstyle::{AnsiColor, Style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::text::printable;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const OPERATION: Style = AnsiColor::Cyan.on_default();
pub const ALERT: Style = AnsiColor::Yellow.on_default().bold();

/// Where text is going.
#[derive(Clone, Copy, Debug, Default)]
pub struct Screen {
    /// Its columns; `None` for a file or pipe, in which nothing is cut or wrapped.
    pub width: Option<usize>,
    pub colour: bool,
}

/// One line of styled text. All text enters through [`Text::and`], which makes it printable.
#[derive(Clone, Debug, Default)]
pub struct Text {
    pieces: Vec<(Style, String)>,
    /// How many of the first pieces are context, which is dropped before anything else is cut.
    optional: usize,
    /// The last piece is cut at its start.
    keeps_end: bool,
}

impl Text {
    pub fn new(style: Style, text: impl AsRef<str>) -> Text {
        Text::default().and(style, text)
    }

    pub fn and(mut self, style: Style, text: impl AsRef<str>) -> Text {
        self.pieces.push((style, printable(text.as_ref()).into_owned()));
        self
    }

    /// Ends it with an operation's label. Words in brackets tell a kernel from its namesakes, so those outlast a cut.
    pub(crate) fn and_operation(self, label: &str) -> Text {
        Text { keeps_end: label.ends_with(')'), ..self.and(OPERATION, label) }
    }

    pub fn then(mut self, more: Text) -> Text {
        self.pieces.extend(more.pieces);
        Text { keeps_end: more.keeps_end, ..self }
    }

    pub(super) fn keeps_end(&self) -> bool {
        self.keeps_end
    }

    /// Marks all that it holds so far as context.
    pub fn optional(self) -> Text {
        Text { optional: self.pieces.len(), ..self }
    }

    pub(crate) fn without_context(mut self) -> Text {
        self.pieces.drain(..std::mem::take(&mut self.optional));
        self
    }

    pub fn width(&self) -> usize {
        self.pieces.iter().map(|(_, text)| text.width()).sum()
    }

    /// At most `width` columns of it, with `…` where it was cut.
    pub(crate) fn fit(mut self, width: usize) -> Text {
        if self.width() > width {
            self = self.without_context();
        }
        if self.width() <= width {
            return self;
        }
        let excess = self.width() + 1 - width;
        if let Some((_, last)) =
            self.pieces.last_mut().filter(|(_, last)| self.keeps_end && last.width() > excess)
        {
            // One more character goes, in case a wide one straddles the cut.
            let start = last.ceil_char_boundary(prefix(last, excess - 1).len() + 1);
            last.replace_range(..start, "…");
            return self;
        }
        let mut room = width.saturating_sub(1);
        let mut fitted = Text::default();
        for (style, text) in self.pieces {
            let kept = prefix(&text, room);
            room -= kept.width().min(room);
            fitted.pieces.push((style, kept.to_owned()));
            if kept.len() < text.len() {
                return fitted.and(style, "…");
            }
        }
        fitted
    }
}

impl<T: AsRef<str>> From<T> for Text {
    fn from(text: T) -> Text {
        Text::new(PLAIN, text)
    }
}

/// The longest start of `text` that takes at most `width` columns.
fn prefix(text: &str, width: usize) -> &str {
    let mut used = 0;
    let end = text.char_indices().find(|(_, c)| {
        used += c.width().unwrap_or(0);
        used > width
    });
    &text[..end.map_or(text.len(), |(at, _)| at)]
}

/// A report in the making.
pub struct Printout {
    screen: Screen,
    text: String,
}

impl Printout {
    pub fn new(screen: Screen) -> Printout {
        Printout { screen, text: String::new() }
    }

    pub fn width(&self) -> usize {
        self.screen.width.unwrap_or(usize::MAX)
    }

    /// Adds a line that is cut at the window's edge.
    pub fn line(&mut self, text: Text) {
        for (style, text) in text.fit(self.width()).pieces {
            let style = if self.screen.colour && !text.trim().is_empty() { style } else { PLAIN };
            self.text += &format!("{style}{text}{style:#}");
        }
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.text.push('\n');
    }

    /// Adds prose that is wrapped at the window's edge.
    pub fn say(&mut self, indent: usize, text: impl Into<Text>) {
        // Near the margin, where paragraphs follow one another, a hanging indent shows where each begins.
        let hang = if indent <= 2 { indent + 2 } else { indent };
        let start = |indent: usize| Text::from(" ".repeat(indent));
        let (mut line, mut used) = (start(indent), indent);
        for (style, piece) in text.into().pieces {
            for mut word in piece.split_inclusive(' ') {
                while used + word.trim_end().width() > self.width() {
                    // A word that no line could hold is broken, rather than lost.
                    if word.trim_end().width() > self.width() - hang {
                        let (head, rest) =
                            word.split_at(prefix(word, self.width().saturating_sub(used)).len());
                        (line, word) = (line.and(style, head), rest);
                    }
                    self.wrapped(std::mem::replace(&mut line, start(hang)));
                    used = hang;
                }
                used += word.width();
                match line.pieces.last_mut() {
                    Some((last, text)) if *last == style => text.push_str(word),
                    _ => line = line.and(style, word),
                }
            }
        }
        self.wrapped(line);
    }

    /// Adds a line that is never cut or wrapped, such as a command to copy.
    pub(crate) fn verbatim(&mut self, text: Text) {
        let width = self.screen.width.take();
        self.line(text);
        self.screen.width = width;
    }

    /// Ends a paragraph, unless one has just ended.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn finish(mut self) -> String {
        self.text.truncate(self.text.trim_end_matches('\n').len() + 1);
        self.text
    }

    fn wrapped(&mut self, mut line: Text) {
        if let Some((_, last)) = line.pieces.last_mut() {
            last.truncate(last.trim_end().len());
        }
        self.line(line);
    }
}
