//! Walks the syntax tree with a stack of its own, and checks that the parser read the text as bash would.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::PathBuf;

use tree_sitter::Node;

use super::quoting::{self, Quoting};
use super::variables::is_harmless_setting;
use super::word::{Word, WordPiece};
use super::{MAX_NESTING, ShellScan, braces, heredoc, is_listed, parse};
use crate::action::{AgentAction, Certainty, FileAccess};
use crate::built_in::FORK_BOMB;
use crate::decision::quoted;

/// Syntax that only arranges commands.
const STRUCTURE: &str = "program list pipeline subshell compound_statement negated_command if_statement elif_clause \
                         else_clause while_statement do_group command_substitution process_substitution \
                         variable_assignments";
const COMMANDS: &str = "command declaration_command unset_command";
const REDIRECTS: &str = "file_redirect heredoc_redirect herestring_redirect";
/// What may stand on a here-document's first line without being code of its own.
const HEREDOC_WORDS: &str = "heredoc_start file_descriptor word string raw_string concatenation number \
                             simple_expansion expansion ansi_c_string";
const EXPRESSIONS: &str = "test_command binary_expression unary_expression parenthesized_expression";

#[derive(Clone, Copy)]
struct NodeContext {
    depth: usize,
    is_in_loop: bool,
    is_substituted: bool,
}

enum WalkStep<'t> {
    Visit(Node<'t>, NodeContext),
    LeaveSubshell(Option<PathBuf>),
}

struct TreeWalk<'w, 'a, 't> {
    scan: &'w mut ShellScan<'a>,
    source: &'t str,
    /// What the current node leaves to be visited, in order.
    next: Vec<Node<'t>>,
    /// The parser files the `push` of `git >log push` under the redirection. Keyed by the command's node id.
    late_arguments: HashMap<usize, Vec<Vec<Node<'t>>>>,
}

impl ShellScan<'_> {
    pub(super) fn script(&mut self, source: &str) {
        self.one_deeper(|scan| {
            let Some(tree) = parse::parse(source, scan.deadline) else {
                return scan.pass_limit("the line takes too long to parse".into());
            };
            let root = tree.root_node();
            if root.has_error() || source.contains('\0') {
                scan.actions.push(AgentAction::Unreadable(format!("{} does not parse as bash", quoted(source))));
            }
            TreeWalk { scan, source, next: Vec::new(), late_arguments: HashMap::new() }.all(root);
            if has_misread_continuation(source, root) {
                scan.unclear("a backslash and line break within a word or at the start of a line");
                scan.possible_script(&source.replace("\\\n", ""));
            }
        });
    }

    /// Scans the scripts and arithmetic that a word holds, and returns the word's pieces.
    pub(super) fn scan_word(&mut self, parsed: quoting::ParsedWord) -> Vec<WordPiece> {
        self.actions.extend(parsed.unclear.map(AgentAction::Unclear));
        parsed.scripts.iter().for_each(|script| self.possible_script(script));
        parsed.arithmetic.iter().for_each(|expression| self.arithmetic(expression));
        parsed.pieces
    }
}

fn has_misread_continuation(source: &str, root: Node) -> bool {
    source.match_indices("\\\n").take(10_000).any(|(at, _)| {
        let before = &source[..at];
        let is_after_word = before.ends_with([' ', '\t']) && !before.trim_end_matches([' ', '\t']).ends_with('\n');
        let text = "raw_string string string_content heredoc_body heredoc_content comment";
        !is_after_word && !root.descendant_for_byte_range(at, at + 1).is_some_and(|node| is_listed(text, node.kind()))
    }) || source.matches("\\\n").count() > 10_000
}

fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

fn field<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}

/// The parser splits some words, such as `a$b.c$d`, into nodes that touch.
fn into_words<'t>(nodes: &[Node<'t>]) -> Vec<Vec<Node<'t>>> {
    nodes.chunk_by(|left, right| left.end_byte() == right.start_byte()).map(<[_]>::to_vec).collect()
}

fn span(nodes: &[Node]) -> Range<usize> {
    nodes.first().map_or(0, Node::start_byte)..nodes.last().map_or(0, Node::end_byte)
}

/// The word that a redirection takes, and the words after it.
fn targets(redirect: Node) -> (Option<Vec<Node>>, Vec<Vec<Node>>) {
    let parts = children(redirect);
    if redirect.kind() == "heredoc_redirect" {
        let inner = field(redirect, "redirect").into_iter().filter(|inner| inner.kind() != "heredoc_redirect");
        let arguments = into_words(&field(redirect, "argument"));
        return (None, arguments.into_iter().chain(inner.flat_map(|inner| targets(inner).1)).collect());
    }
    let operator = parts.iter().position(|part| !part.is_named()).unwrap_or_default();
    let mut words = into_words(parts.get(operator + 1..).unwrap_or_default()).into_iter();
    let closes = parts.get(operator).is_some_and(|operator| operator.kind().ends_with("&-"));
    (if closes { None } else { words.next() }, words.collect())
}

impl<'t> TreeWalk<'_, '_, 't> {
    fn all(&mut self, root: Node<'t>) {
        self.check_gap(0..root.start_byte(), true);
        self.check_gap(root.end_byte()..self.source.len(), true);
        let was_in_loop = self.scan.is_in_loop;
        let mut steps =
            vec![WalkStep::Visit(root, NodeContext { depth: 0, is_in_loop: was_in_loop, is_substituted: false })];
        while let Some(step) = steps.pop().filter(|_| !self.scan.is_past_limit()) {
            match step {
                WalkStep::LeaveSubshell(folder) => self.scan.folders.likely = folder,
                WalkStep::Visit(_, place) if place.depth > MAX_NESTING => {
                    self.scan.pass_limit(format!("the line nests more than {MAX_NESTING} deep"));
                }
                WalkStep::Visit(node, mut place) => {
                    let kind = node.kind();
                    if is_listed("subshell command_substitution process_substitution", kind) {
                        steps.push(WalkStep::LeaveSubshell(self.scan.folders.likely.clone()));
                        place.is_substituted = kind != "subshell";
                    }
                    place.is_in_loop |= is_listed("while_statement do_group c_style_for_statement", kind);
                    // To the parser, `a && b && c` nests.
                    place.depth += usize::from(!is_listed("list redirected_statement", kind));
                    self.scan.is_in_loop = place.is_in_loop;
                    self.visit(node, place);
                    steps.extend(self.next.drain(..).rev().map(|node| WalkStep::Visit(node, place)));
                }
            }
        }
        self.scan.is_in_loop = was_in_loop;
    }

    fn visit(&mut self, node: Node<'t>, place: NodeContext) {
        let parts = children(node);
        let kind = node.kind();
        if kind != "heredoc_redirect" {
            let is_one_line = is_listed(COMMANDS, kind) || is_listed(REDIRECTS, kind) || kind == "redirected_statement";
            self.check_gaps(&parts, !is_one_line && kind != "variable_assignments");
        }
        match kind {
            "comment" if self.text(0..node.start_byte()).chars().next_back().is_none_or(|c| " \t\n;".contains(c)) => {}
            "comment" => self.scan.unclear("a `#` that may not start a comment"),
            "compound_statement" | "c_style_for_statement" if parts.iter().any(|part| part.kind() == "((") => {
                let edge = |kind| parts.iter().find(|part| part.kind() == kind);
                let inside = edge("((").map_or(0, Node::end_byte)..edge("))").map_or(0, Node::start_byte);
                self.scan.arithmetic(self.text(inside));
                self.next.extend(node.child_by_field_name("body"));
            }
            "redirected_statement" => self.redirected(node, &parts),
            "file_redirect" | "herestring_redirect" => self.redirect(node, &parts),
            "heredoc_redirect" => self.heredoc(&parts, place),
            "variable_assignment" => self.assignment(node, false),
            "test_command" => self.test(node),
            "for_statement" | "case_statement" | "case_item" => self.with_values(node, &parts),
            "function_definition" => self.function(node),
            _ if is_listed(COMMANDS, kind) => self.command(node, &parts),
            _ => {
                if !is_listed(STRUCTURE, kind) {
                    self.scan.unclear(format!("the syntax {}", quoted(self.text(node.byte_range()))));
                }
                self.next.extend(parts.iter().filter(|part| part.is_named()));
            }
        }
    }

    fn command(&mut self, node: Node<'t>, parts: &[Node<'t>]) {
        let mut word_nodes = Vec::new();
        let mut late = self.late_arguments.remove(&node.id()).unwrap_or_default();
        for &part in parts {
            match part.kind() {
                "variable_assignment" if node.kind() == "command" => self.assignment(part, true),
                "subshell" | "comment" | "ERROR" => self.next.push(part),
                kind if is_listed(REDIRECTS, kind) => {
                    late.extend(targets(part).1);
                    self.next.push(part);
                }
                _ => word_nodes.push(part),
            }
        }
        let mut written = [into_words(&word_nodes), late].concat();
        written.sort_by_key(|nodes| span(nodes).start);
        let mut words = Vec::new();
        for nodes in written {
            let (text, after) = (self.text(span(&nodes)), self.text(span(&nodes).end..self.source.len()));
            if after.starts_with(['<', '>']) && text.starts_with('{') {
                self.scan.unclear("a redirection that sets a variable");
            }
            // The parser takes the `0` of `0<file` for an argument.
            if !(after.starts_with(['<', '>']) && text.bytes().all(|byte| byte.is_ascii_digit())) {
                words.extend(self.words(&nodes));
            }
        }
        self.scan.run(&words, &[]);
    }

    fn redirected(&mut self, node: Node<'t>, parts: &[Node<'t>]) {
        self.next.extend(parts.iter().filter(|part| part.is_named()));
        let redirects = parts.iter().filter(|part| is_listed(REDIRECTS, part.kind()));
        let late: Vec<_> = redirects.flat_map(|redirect| targets(*redirect).1).collect();
        if late.is_empty() {
            return;
        }
        let mut last = node.child_by_field_name("body");
        while let Some(group) = last.filter(|node| is_listed("list pipeline negated_command", node.kind())) {
            last = children(group).pop();
        }
        match last.filter(|node| is_listed(COMMANDS, node.kind())) {
            Some(command) => self.late_arguments.entry(command.id()).or_default().extend(late),
            None => {
                self.scan.unclear("words after a redirection");
                let words: Vec<_> = late.iter().flat_map(|nodes| self.words(nodes)).collect();
                self.scan.run(&words, &[]);
            }
        }
    }

    fn redirect(&mut self, node: Node<'t>, parts: &[Node<'t>]) {
        let operator = parts.iter().find(|part| !part.is_named()).map_or("", |operator| operator.kind());
        if node.child_by_field_name("descriptor").is_some_and(|fd| self.text(fd.byte_range()).parse::<u16>().is_err()) {
            self.scan.unclear("a redirection of something other than a number");
        }
        let Some(target) = targets(node).0 else { return };
        for word in self.words(&target) {
            let is_descriptor = word.is("-") || word.literal().is_some_and(|text| text.parse::<u16>().is_ok());
            match operator {
                "<<<" => self.scan.inputs.push(word.as_code()),
                ">&" | "<&" if is_descriptor => {}
                // Bash expands the word after `>&` twice.
                ">&" if word.literal().is_none_or(|text| text.contains(['$', '`', '(', '~', '\\', '\'', '"'])) => {
                    self.scan.unclear("`>&` before a word that is no plain name");
                }
                "<" | "<&" => self.scan.open_file(FileAccess::Read, &word),
                _ => self.scan.open_file(FileAccess::Write, &word),
            }
        }
    }

    fn heredoc(&mut self, parts: &[Node<'t>], place: NodeContext) {
        let find = |kind| parts.iter().copied().find(|part| part.kind() == kind);
        let first_line: Vec<_> =
            parts.iter().copied().take_while(|part| !is_listed("heredoc_body heredoc_end", part.kind())).collect();
        self.check_gaps(&first_line, false);
        let is_code = |part: &&Node| part.is_named() && !is_listed(HEREDOC_WORDS, part.kind());
        self.next.extend(first_line.iter().filter(is_code));

        let strips_tabs = find("<<-").is_some();
        let found = find("heredoc_start")
            .and_then(|opening| heredoc::locate(self.source, opening.byte_range(), strips_tabs, place.is_substituted))
            .filter(|found| find("heredoc_end").is_some_and(|end| end.end_byte() == found.end))
            .filter(|found| span(&first_line).end < found.body.start);
        let Some(found) = found else {
            self.scan.unclear("a here-document whose end is uncertain");
            let body = find("heredoc_body").map_or("", |body| self.text(body.byte_range()));
            return self.scan.skim(body);
        };
        self.check_gap(span(&first_line).end..found.body.start, true);
        let input = match found.is_expanded {
            true => Word::new(self.read(find("heredoc_body").as_slice(), found.body, Quoting::Heredoc)).as_code(),
            false => self.text(found.body).into(),
        };
        self.scan.inputs.push(input);
    }

    fn assignment(&mut self, node: Node<'t>, is_exported: bool) {
        let name = node.child_by_field_name("name").map_or("", |name| self.text(name.byte_range()));
        if into_words(&children(node)).len() != 1 {
            self.scan.unclear("an assignment whose value is uncertain");
        }
        let nodes = field(node, "value");
        match nodes[..] {
            [array] if array.kind() == "array" => {
                self.check_gaps(&children(array), true);
                let items: Vec<_> = children(array).into_iter().filter(Node::is_named).collect();
                if items.iter().any(|item| item.kind() == "comment" || self.text(item.byte_range()).starts_with('[')) {
                    self.scan.unclear("an array with indexes or comments");
                }
                into_words(&items).iter().for_each(|nodes| drop(self.words(nodes)));
            }
            _ => drop(self.words(&nodes)),
        };
        let written = self.text(span(&nodes));
        let is_number =
            written.parse::<i64>().is_ok() || matches!(nodes[..], [only] if only.kind() == "arithmetic_expansion");
        // In front of `read`, `IFS` only says where `read` splits its input.
        let is_for_read = name == "IFS"
            && is_exported
            && node.next_sibling().is_some_and(|next| self.text(next.byte_range()) == "read");
        if !is_for_read && !is_harmless_setting(self.text(node.byte_range())) {
            self.scan.assign(name, is_number, is_exported);
        }
    }

    /// `for` and `case`, which have words of their own.
    fn with_values(&mut self, node: Node<'t>, parts: &[Node<'t>]) {
        let nodes = field(node, "value");
        let values: Vec<_> = into_words(&nodes).iter().flat_map(|nodes| self.words(nodes)).collect();
        let variable = node.child_by_field_name("variable");
        if let Some(variable) = variable {
            let is_number = !values.is_empty() && values.iter().all(|value| value.text().parse::<i64>().is_ok());
            self.scan.assign(self.text(variable.byte_range()), is_number, false);
        }
        let is_value = |part: &Node| nodes.binary_search_by_key(&part.start_byte(), Node::start_byte).is_ok();
        self.next.extend(parts.iter().filter(|part| part.is_named() && !is_value(part) && Some(**part) != variable));
    }

    /// `[ … ]` and `[[ … ]]` count as `test`.
    fn test(&mut self, node: Node<'t>) {
        let mut leaves = Vec::new();
        let mut ahead = vec![node];
        while let Some(node) = ahead.pop() {
            match is_listed(EXPRESSIONS, node.kind()) {
                true => ahead.extend(children(node).into_iter().rev()),
                false => leaves.push(node),
            }
        }
        let is_keyword = leaves.first().is_some_and(|bracket| bracket.kind() == "[[");
        self.check_gaps(&leaves, is_keyword);
        let written = into_words(&leaves);
        let texts: Vec<_> = written.iter().map(|nodes| self.text(span(nodes))).collect();
        if !matches!(texts[..], ["[", .., "]"] | ["[[", .., "]]"]) {
            self.scan.unclear("a test whose brackets touch other words");
        }
        let mut words = vec![Word::plain("test")];
        for (at, nodes) in written.iter().enumerate().take(written.len().saturating_sub(1)).skip(1) {
            if is_keyword && is_listed("-eq -ne -lt -le -gt -ge", texts[at]) {
                self.scan.arithmetic(&format!("{} {}", texts[at - 1], texts[at + 1]).replace('"', ""));
            }
            match is_keyword && is_listed("&& || < > ( )", texts[at]) {
                true => words.push(Word::plain(texts[at])),
                false => words.extend(self.words(nodes)),
            }
        }
        self.scan.run(&words, &[]);
    }

    /// A function can take the name of an allowed command, and outlives the line.
    fn function(&mut self, node: Node<'t>) {
        let name = node.child_by_field_name("name").map_or("", |name| self.text(name.byte_range()));
        self.scan.unclear(format!("the definition of the function {}", quoted(name)));
        let body = node.child_by_field_name("body");
        let code = body.map_or("", |body| self.text(body.byte_range())).replace("&&", ";").replace("||", ";");
        let commands = code.split_inclusive(['|', '&', ';', '\n', '(', ')', '{', '}']);
        let is_call = |code: &&str| code.trim_start().split([' ', '|', '&', ';', '\n', ')']).next() == Some(name);
        let calls: Vec<_> = commands.filter(is_call).collect();
        if calls.len() > 1 && calls.iter().any(|call| call.ends_with(['|', '&'])) {
            self.scan.dangerous(FORK_BOMB, Certainty::Yes, quoted(self.text(node.byte_range())));
        }
        self.next.extend(body.into_iter().chain(field(node, "redirect")));
    }

    /// One word as it is written, which braces may turn into several.
    fn words(&mut self, nodes: &[Node<'t>]) -> Vec<Word> {
        if self.scan.is_past_limit() {
            return Vec::new();
        }
        let pieces = self.read(nodes, span(nodes), Quoting::Bare);
        let words = braces::expand(pieces, &self.scan.paths.user_home.to_string_lossy()).unwrap_or_else(|| {
            self.scan.pass_limit("a word has too many braces to expand".into());
            Vec::new()
        });
        self.scan.word_count += words.len();
        words.iter().for_each(|word| self.scan.check_protected(word, Certainty::Yes));
        words
    }

    fn read(&mut self, nodes: &[Node<'t>], range: Range<usize>, context: Quoting) -> Vec<WordPiece> {
        let mut substitutions = BTreeMap::new();
        let mut ahead: Vec<_> = nodes.iter().rev().copied().collect();
        while let Some(node) = ahead.pop() {
            let code = self.text(node.byte_range()).trim_start();
            if !is_listed("command_substitution process_substitution", node.kind()) {
                ahead.extend(children(node).into_iter().rev());
            } else if !code.starts_with("$((") && ["$(", "<(", ">("].iter().any(|open| code.starts_with(open)) {
                substitutions.insert(node.end_byte() - code.len(), node.end_byte());
                self.next.push(node);
            }
        }
        let home = self.scan.paths.user_home.to_string_lossy();
        let parsed = quoting::read(self.source, range, context, &substitutions, &home);
        self.scan.scan_word(parsed)
    }

    fn check_gaps(&mut self, parts: &[Node], may_break_line: bool) {
        for pair in parts.windows(2) {
            let gap = pair[0].end_byte()..pair[1].start_byte();
            let ends_with_word = pair[0].kind() == "variable_assignment" || is_listed(REDIRECTS, pair[0].kind());
            if gap.is_empty() && ends_with_word && pair[1].is_named() && !is_listed(REDIRECTS, pair[1].kind()) {
                self.scan.unclear("a word that the parser cut in two");
            }
            self.check_gap(gap, may_break_line);
        }
    }

    /// The parser skips some text that means something to bash.
    fn check_gap(&mut self, gap: Range<usize>, may_break_line: bool) {
        let is_blank = |c| c == ' ' || c == '\t' || (may_break_line && c == '\n');
        if !self.text(gap.clone()).replace("\\\n", "").chars().all(is_blank) {
            self.scan.unclear(format!("the text {:?}, which the parser skips", quoted(self.text(gap))));
        }
    }

    fn text(&self, range: Range<usize>) -> &'t str {
        self.source.get(range).unwrap_or_default()
    }
}
