//! Adds entries to someone else's JSON or TOML settings and takes them out again, keeping the
//! file's comments, order and line ends.

use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use crate::diagnostic::describe_toml_error;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// One value of ours in a settings file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    pub keys: Vec<String>,
    #[serde(flatten)]
    pub entry: Entry,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Entry {
    /// All that the keys lead to.
    Value(Value),
    /// One item of the list that they lead to.
    Item(Value),
}

/// What a file has where a setting belongs.
#[derive(PartialEq)]
pub enum Found {
    Nothing,
    Same,
    Other,
}

pub struct Document {
    tree: Tree,
    has_byte_order_mark: bool,
}

enum Tree {
    Json(CstRootNode),
    Toml { document: DocumentMut, has_crlf: bool, lacks_last_line_end: bool },
}

impl Setting {
    pub fn new(keys: &[&str], entry: Entry) -> Self {
        Self { keys: keys.iter().map(|key| (*key).to_owned()).collect(), entry }
    }

    /// The keys of each object or list that it lies in, from the file's top down.
    pub fn containers(&self) -> impl Iterator<Item = &[String]> {
        let depth = self.keys.len() + usize::from(matches!(self.entry, Entry::Item(_)));
        (0..depth).map(|length| &self.keys[..length])
    }
}

impl Document {
    pub fn parse(file_name: &str, text: &str) -> Result<Self, String> {
        let body = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
        let tree = if file_name.ends_with(".toml") {
            let document = body.parse().map_err(|error| describe_toml_error(&error, body))?;
            // Converting mixed line ends would change the text of a string of several lines.
            let has_crlf = body.contains("\r\n") && !body.replace("\r\n", "").contains('\n');
            let lacks_last_line_end = !body.is_empty() && !body.ends_with('\n');
            Tree::Toml { document, has_crlf, lacks_last_line_end }
        } else {
            let root = CstRootNode::parse(body, &ParseOptions::default());
            Tree::Json(root.map_err(|error| error.to_string())?)
        };
        Ok(Self { tree, has_byte_order_mark: body.len() < text.len() })
    }

    pub fn to_text(&self) -> String {
        let mark = if self.has_byte_order_mark { BYTE_ORDER_MARK } else { "" };
        match &self.tree {
            Tree::Json(root) => format!("{mark}{root}"),
            Tree::Toml { document, has_crlf, lacks_last_line_end } => {
                let mut text = format!("{mark}{document}");
                if *lacks_last_line_end && text.ends_with('\n') {
                    text.pop();
                }
                if *has_crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text }
            }
        }
    }

    pub fn get(&self, keys: &[String]) -> Option<Value> {
        match &self.tree {
            Tree::Json(root) => json_node(root, keys)?.to_serde_value(),
            Tree::Toml { document, .. } => {
                let item = keys.iter().try_fold(document.as_item(), |item, key| item.get(key))?;
                Some(from_toml(item))
            }
        }
    }

    pub fn has(&self, keys: &[String]) -> bool {
        match &self.tree {
            Tree::Json(root) => json_node(root, keys).is_some(),
            Tree::Toml { .. } => self.get(keys).is_some(),
        }
    }

    pub fn find(&self, setting: &Setting) -> Found {
        match (&setting.entry, self.get(&setting.keys)) {
            (_, None) => Found::Nothing,
            (Entry::Value(ours), Some(found)) if found == *ours => Found::Same,
            (Entry::Item(ours), Some(Value::Array(items))) if items.contains(ours) => Found::Same,
            (Entry::Item(_), Some(Value::Array(_))) => Found::Nothing,
            _ => Found::Other,
        }
    }

    /// Replaces a value in its place. `None` if something on the way is not an object.
    pub fn put(&mut self, setting: &Setting) -> Option<()> {
        let (last, outer) = setting.keys.split_last()?;
        match (&mut self.tree, &setting.entry) {
            (Tree::Json(root), entry) => {
                let mut object = root.object_value_or_create()?;
                for key in outer {
                    object = match property(&object, key) {
                        Some(found) => found.value()?.as_object()?,
                        None => object.object_value_or_create(key)?,
                    };
                }
                put_json(&object, last, entry)
            }
            (Tree::Toml { document, .. }, Entry::Value(value)) => {
                // In a file of only comments, they would otherwise end up inside our table.
                let mut comments = String::new();
                if document.is_empty() {
                    comments.push_str(document.trailing().as_str().unwrap_or_default());
                    document.set_trailing("");
                }
                if !comments.is_empty() && !comments.ends_with('\n') {
                    comments.push('\n');
                }
                let mut table: &mut dyn TableLike = document.as_table_mut();
                for key in outer {
                    let mut headless = Table::new();
                    headless.set_implicit(true);
                    table =
                        table.entry(key).or_insert(Item::Table(headless)).as_table_like_mut()?;
                }
                let mut item = to_toml(value)?;
                if let Item::Table(new) = &mut item
                    && !comments.is_empty()
                {
                    new.decor_mut().set_prefix(comments);
                }
                if let (Some(Item::Table(old)), Item::Table(new)) = (table.get(last), &mut item) {
                    *new.decor_mut() = old.decor().clone();
                    new.set_position(old.position());
                }
                table.insert(last, item);
                Some(())
            }
            (Tree::Toml { .. }, Entry::Item(_)) => None,
        }
    }

    pub fn remove(&mut self, setting: &Setting) {
        let Entry::Item(ours) = &setting.entry else { return self.remove_key(&setting.keys) };
        if let Tree::Json(root) = &self.tree
            && let Some(list) = json_node(root, &setting.keys).and_then(|node| node.as_array())
        {
            let is_ours = |item: &CstNode| item.to_serde_value().as_ref() == Some(ours);
            list.elements().into_iter().find(is_ours).into_iter().for_each(CstNode::remove);
        }
    }

    /// Whether an object or list, or with no keys the file, holds not even a comment.
    pub fn is_blank(&self, keys: &[String]) -> bool {
        let text = match &self.tree {
            _ if keys.is_empty() => self.to_text(),
            Tree::Json(root) => {
                json_node(root, keys).map(|node| node.to_string()).unwrap_or_default()
            }
            Tree::Toml { .. } => self.get(keys).map(|value| value.to_string()).unwrap_or_default(),
        };
        matches!(&*text.split_whitespace().collect::<String>(), "" | "{}" | "[]")
    }

    pub fn remove_key(&mut self, keys: &[String]) {
        let Some((last, outer)) = keys.split_last() else { return };
        match &mut self.tree {
            Tree::Json(root) => {
                let object = json_node(root, outer).and_then(|node| node.as_object());
                if let Some(found) = object.and_then(|object| property(&object, last)) {
                    found.remove();
                }
            }
            Tree::Toml { document, .. } => {
                let top: &mut dyn TableLike = document.as_table_mut();
                let table = outer
                    .iter()
                    .try_fold(top, |table, key| table.get_mut(key)?.as_table_like_mut());
                let removed = table.and_then(|table| table.remove(last));
                // A comment that someone wrote above our table is theirs.
                let above =
                    removed.as_ref().and_then(|item| item.as_table()?.decor().prefix()?.as_str());
                if let Some(comment) = above.filter(|text| text.contains('#')) {
                    let trailing = document.trailing().as_str().unwrap_or_default();
                    document.set_trailing(format!("{comment}{trailing}"));
                }
            }
        }
    }
}

fn json_node(root: &CstRootNode, keys: &[String]) -> Option<CstNode> {
    keys.iter().try_fold(root.value()?, |node, key| property(&node.as_object()?, key)?.value())
}

/// Of two with the same key, hosts read the last.
fn property(object: &CstObject, key: &str) -> Option<CstObjectProp> {
    object.properties().into_iter().rfind(|property| {
        property.name().is_some_and(|name| name.decoded_value().is_ok_and(|name| name == key))
    })
}

fn put_json(object: &CstObject, key: &str, entry: &Entry) -> Option<()> {
    match (entry, property(object, key)) {
        (Entry::Item(item), Some(found)) => drop(found.value()?.as_array()?.append(to_json(item))),
        (Entry::Item(item), None) => drop(object.array_value_or_create(key)?.append(to_json(item))),
        (Entry::Value(value), Some(found)) => found.set_value(to_json(value)),
        (Entry::Value(value), None) => drop(object.append(key, to_json(value))),
    }
    Some(())
}

fn to_json(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(truth) => CstInputValue::Bool(*truth),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_json).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(key, value)| (key.clone(), to_json(value))).collect(),
        ),
    }
}

/// The outermost object becomes a table with a header.
pub fn to_toml(value: &Value) -> Option<Item> {
    match toml_value(value)? {
        toml_edit::Value::InlineTable(table) => Some(Item::Table(table.into_table())),
        other => Some(Item::Value(other)),
    }
}

fn toml_value(value: &Value) -> Option<toml_edit::Value> {
    match value {
        Value::Null => None,
        Value::Bool(truth) => Some((*truth).into()),
        Value::Number(number) => Some(number.as_i64()?.into()),
        Value::String(text) => Some(text.into()),
        Value::Array(items) => items.iter().map(toml_value).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| Some((key.as_str(), toml_value(value)?))).collect()
        }
    }
}

/// A kind of value that we never write becomes `null`, and so differs from all of ours.
fn from_toml(item: &Item) -> Value {
    if let Some(table) = item.as_table_like() {
        return table.iter().map(|(key, item)| (key, from_toml(item))).collect();
    }
    match item.as_value() {
        Some(toml_edit::Value::Boolean(truth)) => (*truth.value()).into(),
        Some(toml_edit::Value::Integer(number)) => (*number.value()).into(),
        Some(toml_edit::Value::String(text)) => text.value().as_str().into(),
        Some(toml_edit::Value::Array(items)) => {
            items.iter().map(|item| from_toml(&Item::Value(item.clone()))).collect()
        }
        _ => Value::Null,
    }
}
