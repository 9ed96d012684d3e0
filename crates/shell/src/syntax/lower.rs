//! From rable's tree of an outline to [`Command`]s with their words put back.

use std::rc::Rc;

use rable::{ListOperator, Node, NodeKind};

use super::{Command, Part, Redirect, Result, SyntaxError, Word};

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
            NodeKind::Empty => Ok(Command::Sequence(Vec::new())),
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
                (Command::Sequence(vec![condition, either]), redirects)
            }
            NodeKind::While { condition, body, redirects }
            | NodeKind::Until { condition, body, redirects } => {
                let round = Command::Sequence(self.commands([*condition, *body])?);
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
                    branches.extend(self.commands(arm.body)?);
                }
                let test = Command::Simple(test, Vec::new());
                (Command::Sequence(vec![test, Command::Either(branches)]), redirects)
            }
            _ => return Err(SyntaxError::Unsupported),
        })
    }

    /// Lists nest to the left, one level for each command, so this does not recurse.
    fn list(&mut self, node: Node) -> Result<Command> {
        let mut commands = Vec::new();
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
            let command = self.command(node)?;
            commands.push(match (before, after) {
                (_, Some(ListOperator::Background)) => Command::Subshell(Box::new(command)),
                (Some(ListOperator::Or), _) => {
                    Command::Either(vec![Command::Sequence(Vec::new()), command])
                }
                _ => command,
            });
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
