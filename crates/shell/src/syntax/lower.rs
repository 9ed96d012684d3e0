//! From rable's tree of an outline to [`Command`]s with their words put back.

use std::rc::Rc;

use rable::{ListOperator, Node, NodeKind};

use super::{Command, Part, Redirect, Result, SyntaxError, Word, bare};

pub(super) fn lower(nodes: Vec<Node>, words: Vec<Word>) -> Result<Command> {
    let mut words = Words(words.into_iter().map(Some).collect());
    let command = Command::Sequence(words.commands(nodes)?);
    // A word that the parser dropped could hide anything.
    if words.0.iter().any(Option::is_some) { Err(SyntaxError::Unsupported) } else { Ok(command) }
}

struct Words(Vec<Option<Word>>);

impl Words {
    fn commands(&mut self, nodes: impl IntoIterator<Item = Node>) -> Result<Vec<Command>> {
        nodes.into_iter().map(|node| self.command(node)).collect()
    }

    fn command(&mut self, node: Node) -> Result<Command> {
        match node.kind {
            NodeKind::Command { assignments, words, redirects } => {
                let words = self.words(assignments.into_iter().chain(words))?;
                Ok(Command::Simple(words, self.redirects(redirects)?))
            }
            NodeKind::List { .. } => self.list(node),
            NodeKind::Pipeline { commands, .. } => self.commands(commands).map(Command::Pipeline),
            NodeKind::Negation { pipeline } => self.command(*pipeline),
            NodeKind::Function { name, body } => {
                Ok(Command::Function { name: self.name(name), body: Rc::new(self.command(*body)?) })
            }
            NodeKind::Coproc { name, command } => {
                name.map(|name| self.name(name));
                Ok(Command::Subshell(Box::new(self.command(*command)?)))
            }
            NodeKind::Empty => Ok(nothing()),
            block => {
                let (command, redirects) = self.block(block)?;
                Ok(Command::Redirected(Box::new(command), self.redirects(redirects)?))
            }
        }
    }

    fn block(&mut self, block: NodeKind) -> Result<(Command, Vec<Node>)> {
        Ok(match block {
            NodeKind::BraceGroup { body, redirects } => (self.command(*body)?, redirects),
            NodeKind::Subshell { body, redirects } => {
                (Command::Subshell(Box::new(self.command(*body)?)), redirects)
            }
            NodeKind::If { condition, then_body, else_body, redirects } => {
                let otherwise = else_body.map_or(Node::empty(NodeKind::Empty), |body| *body);
                let condition = self.command(*condition)?;
                let either = Command::Either(self.commands([*then_body, otherwise])?);
                (Command::Chain(vec![condition, either]), redirects)
            }
            NodeKind::While { condition, body, redirects }
            | NodeKind::Until { condition, body, redirects } => {
                let round = Command::Chain(self.commands([*condition, *body])?);
                (Command::While(Box::new(round)), redirects)
            }
            NodeKind::For { var, words, body, redirects }
            | NodeKind::Select { var, words, body, redirects } => {
                let (variable, words) = (self.name(var), self.words(words.into_iter().flatten())?);
                (Command::For { variable, words, body: Box::new(self.command(*body)?) }, redirects)
            }
            NodeKind::Case { word, patterns, redirects } => {
                let mut test = vec![vec![Part::Bare("test".to_owned())], self.word(*word)?];
                let mut branches = Vec::new();
                for arm in patterns {
                    test.extend(self.words(arm.patterns)?);
                    branches.push(Command::Sequence(self.commands(arm.body)?));
                }
                if !test[2..].iter().any(|pattern| bare(pattern) == Some("*")) {
                    branches.push(nothing());
                }
                let test = Command::Simple(test, Vec::new());
                (Command::Sequence(vec![test, Command::Either(branches)]), redirects)
            }
            _ => return Err(SyntaxError::Unsupported),
        })
    }

    /// Lists nest to the left, one level for each command, so this does not recurse.
    fn list(&mut self, node: Node) -> Result<Command> {
        let (mut commands, mut steps) = (Vec::new(), Vec::new());
        let mut pending = vec![(node, None, None)];
        while let Some((node, before, after)) = pending.pop() {
            if let NodeKind::List { items } = node.kind {
                let start = pending.len();
                let mut before = before;
                for item in items {
                    pending.push((item.command, before, item.operator.or(after)));
                    before = item.operator;
                }
                pending[start..].reverse();
                continue;
            }
            steps.push((before == Some(ListOperator::Or), self.command(node)?));
            if pending.is_empty() || !matches!(after, Some(ListOperator::And | ListOperator::Or)) {
                let command = chain(std::mem::take(&mut steps));
                commands.push(match after {
                    Some(ListOperator::Background) => Command::Subshell(Box::new(command)),
                    _ => command,
                });
            }
        }
        Ok(Command::Sequence(commands))
    }

    fn redirects(&mut self, nodes: Vec<Node>) -> Result<Vec<Redirect>> {
        let redirects = nodes.into_iter().map(|node| match node.kind {
            NodeKind::Redirect { op, target, fd, .. } => Ok(Redirect {
                operator: op,
                descriptor: (fd >= 0).then_some(fd),
                word: self.word(*target)?,
            }),
            _ => Err(SyntaxError::Unsupported),
        });
        redirects.collect()
    }

    fn words(&mut self, nodes: impl IntoIterator<Item = Node>) -> Result<Vec<Word>> {
        nodes.into_iter().map(|node| self.word(node)).collect()
    }

    fn word(&mut self, node: Node) -> Result<Word> {
        let NodeKind::Word { value, .. } = node.kind else { return Err(SyntaxError::Unsupported) };
        Ok(self.take(&value).unwrap_or_else(|| match value.as_str() {
            // The parser's own word, for a `for` without `in`.
            "\"$@\"" => {
                let parameter = super::Parameter { name: "@".to_owned(), ..Default::default() };
                vec![Part::Parameter { parameter, quoted: true }]
            }
            _ => vec![Part::Bare(value)],
        }))
    }

    fn name(&mut self, token: String) -> String {
        match self.take(&token).and_then(|mut word| word.pop()) {
            Some(Part::Bare(name)) => name,
            _ => token,
        }
    }

    fn take(&mut self, token: &str) -> Option<Word> {
        self.0.get_mut(token.strip_prefix('%')?.parse::<usize>().ok()?)?.take()
    }
}

/// Commands joined by `&&` or, where marked, by `||`. One that is not a test is taken to succeed.
fn chain(mut steps: Vec<(bool, Command)>) -> Command {
    if steps.len() == 1 {
        return steps.remove(0).1;
    }
    let (mut chain, mut steps) = (Vec::new(), steps.into_iter().peekable());
    while let Some((is_fallback, step)) = steps.next() {
        let decides = is_test(&step);
        chain.push(if is_fallback { Command::Either(vec![nothing(), step]) } else { step });
        let rest = std::iter::from_fn(|| steps.next_if(|(is_fallback, _)| decides && !is_fallback));
        let then: Vec<Command> = rest.map(|(_, step)| step).collect();
        if !then.is_empty() {
            // `TEST && A || B` is meant as `if`.
            let otherwise = steps.next_if(|_| then.len() == 1).map_or(nothing(), |(_, step)| step);
            chain.push(Command::Either(vec![Command::Chain(then), otherwise]));
        }
    }
    Command::Chain(chain)
}

/// Whether it is run to find something out, so that failing is as usual as succeeding.
fn is_test(command: &Command) -> bool {
    match command {
        Command::Simple(words, _) => matches!(
            words.first().and_then(bare),
            Some("test" | "[" | "false" | "grep" | "cmp" | "diff" | "type" | "which")
        ),
        Command::Sequence(all) | Command::Pipeline(all) => all.last().is_some_and(is_test),
        Command::Redirected(inner, _) => is_test(inner),
        _ => false,
    }
}

fn nothing() -> Command {
    Command::Sequence(Vec::new())
}
