//! Slack's control sequences and entities.

use crate::chat::world::World;

pub fn as_sent(world: &World, typed: &str) -> String {
    let escaped = typed.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let words = escaped.split_inclusive(char::is_whitespace).map(|spaced| {
        let (word, space) = spaced.split_at(spaced.trim_end().len());
        match word {
            "@channel" | "@here" | "@everyone" => format!("<!{}>{space}", &word[1..]),
            _ if word.starts_with("https://") || word.starts_with("http://") => format!("<{word}>{space}"),
            _ if word.starts_with("www.") => format!("<http://{word}|{word}>{space}"),
            _ => spaced.into(),
        }
    });
    let mentions = world.users.iter().map(|user| (format!("&lt;@{}&gt;", user.id), format!("<@{}>", user.id)));
    mentions.fold(words.collect(), |text: String, (escaped, mention)| text.replace(&escaped, &mention))
}

pub fn decode_entities(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

/// Inside code too. A bare `@here` notifies nobody, unless the sender asks for names to be linked.
pub fn pings_channel(text: &str) -> bool {
    let text = text.to_lowercase();
    ["<!channel", "<!here", "<!everyone", "<!group", "<!subteam^"].iter().any(|command| text.contains(command))
}
