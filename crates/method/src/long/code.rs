//! The commands, flags and names in code, which must stand in the sources letter for letter.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::terms::is_among;
use crate::text::pattern;

/// Any shell or language has these, so no manual needs to name them.
const EVERYDAY: &str = "cd ls cat echo export mkdir cp mv source import from for while if elif else \
    return print println printf log len range open str int list dict main require function try except \
    done fi then do end bash sh";

static COMMENT_OR_STRING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)^\s*(?:```|~~~).*|(?:^|\s)(?:#|//).*|"[^"\n]*"|'[^'\n]*'"#));
static LONG_FLAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|[\s`(])(--[A-Za-z][\w-]*)"));
/// A flag, a variable of the environment, a call, or a named argument.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:^|\s)(--?[A-Za-z][\w-]*)|\b([A-Z][A-Z0-9]+_[A-Z0-9_]+)\b|([A-Za-z_]\w+)\(|\b([a-z_]\w+)=",
    )
});
/// In code with no calls, a line opens with a command or with a setting's key.
static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)(?:^|&&|\|)[ \t]*(?:[$>] )?(?:sudo )?([A-Za-z][\w.-]*)(?:[\s:=]|$)")
});

/// The names that no source has. Outside a block of code, only long flags are names.
pub fn unknown_names(text: &str, is_code: bool, sources: &[&str]) -> Vec<String> {
    let bare = if is_code { COMMENT_OR_STRING.replace_all(text, " ") } else { text.into() };
    let joined = bare.replace("\\\n", " ");
    let patterns = match (is_code, joined.contains('(')) {
        (false, _) => vec![&LONG_FLAG],
        (true, true) => vec![&NAME],
        (true, false) => vec![&OPENING, &NAME],
    };
    let found = patterns.into_iter().flat_map(|pattern| pattern.captures_iter(&joined));
    let names = found.filter_map(|found| Some(found.iter().flatten().last()?.as_str())).unique();
    let is_stated = |name: &str| is_in(sources, name);
    let is_known = |name: &&str| {
        let letters = name.strip_prefix('-').filter(|letters| !letters.starts_with('-'));
        is_among(EVERYDAY, name)
            || is_stated(name)
            || letters.is_some_and(|all| all.chars().all(|letter| is_stated(&format!("-{letter}"))))
            || ["def", "function", "fn"]
                .iter()
                .any(|word| joined.contains(&format!("{word} {name}(")))
    };
    names.filter(|name| !is_known(name)).map_into().collect()
}

/// A manual may open a sentence with a command, so a name in one case only may stand there in any.
fn is_in(sources: &[&str], name: &str) -> bool {
    let is_mixed = name.contains(char::is_uppercase) && name.contains(char::is_lowercase);
    let case = if is_mixed || name.starts_with('-') { "" } else { "(?i)" };
    let alone = Regex::new(&format!(
        "{case}(?:^|[^0-9A-Za-z_-]){}(?:$|[^0-9A-Za-z_-])",
        regex::escape(name)
    ));
    alone.is_ok_and(|alone| sources.iter().any(|source| alone.is_match(source)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn commands_flags_keys_and_calls_must_be_in_the_sources_and_the_users_own_values_need_not() {
        let manual = [
            "Run packer with -c, -v or --dry-run. Set retries. Call connect(host=…) or getUser().",
        ];
        for (code, unknown) in [
            ("cd ~/mine && packer -cv --dry-run 'my --file' # --safe", &[][..]),
            ("$ sudo pakker --dry -x", &["pakker", "--dry", "-x"]),
            ("getUser(1); getUSER(2)", &["getUSER"]),
            ("retries: 3\ntimeout = 5", &["timeout"]),
            ("link = connect(host='a', port=1)\nprint(link.close())", &["port", "close"]),
        ] {
            assert_eq!(super::unknown_names(code, true, &manual), unknown, "{code}");
        }
        assert_eq!(super::unknown_names("Add `--force` - or not.", false, &manual), ["--force"]);
    }
}
