//! The library's source as a tree of modules, in which names can be looked up.

use std::collections::{BTreeMap, BTreeSet};

use syn::spanned::Spanned;
use syn::{Attribute, Item, UseTree, Visibility};

/// From the crate's root.
pub type ItemPath = Vec<String>;

#[derive(Default)]
pub struct Module {
    pub items: Vec<Item>,
    /// The `cfg` attributes on the way to it.
    pub conditions: BTreeSet<String>,
    /// The names that it declares or imports as `pub`, and does not hide.
    pub public: Vec<String>,
    declared: BTreeSet<String>,
    imports: BTreeMap<String, Vec<String>>,
}

/// Leaves out the modules of tests, and hidden ones.
#[derive(Default)]
pub struct Source(pub BTreeMap<ItemPath, Module>);

impl Source {
    pub fn read() -> Self {
        let mut source = Self::default();
        source.read_module(Vec::new(), BTreeSet::new());
        source
    }

    fn read_module(&mut self, path: ItemPath, conditions: BTreeSet<String>) {
        let stem = if path.is_empty() { "src/lib".to_owned() } else { format!("src/{}", path.join("/")) };
        let code = std::fs::read_to_string(format!("{stem}.rs"));
        let code = code.or_else(|_| std::fs::read_to_string(format!("{stem}/mod.rs"))).expect(&stem);
        let (items, mut module) = (syn::parse_file(&code).expect(&stem).items, Module::default());
        for item in &items {
            if let Item::Use(import) = item {
                let named = imported(&import.tree, Vec::new());
                let is_shown = is_public(&import.vis, &import.attrs);
                module.public.extend(named.iter().filter(|_| is_shown).map(|(name, _)| name.clone()));
                module.imports.extend(named);
            }
            let Some((name, visibility, attributes)) = declaration(item) else { continue };
            let own = conditions_of(attributes, &conditions);
            if matches!(item, Item::Mod(file) if file.content.is_none())
                && !is_hidden(attributes)
                && !own.iter().any(|condition| condition.contains("test"))
            {
                self.read_module([&path[..], std::slice::from_ref(&name)].concat(), own);
            }
            module.public.extend(is_public(visibility, attributes).then(|| name.clone()));
            module.declared.insert(name);
        }
        self.0.insert(path, Module { items, conditions, ..module });
    }

    /// Where the item is declared that a module knows by this path. `None` if that is in another crate.
    pub fn resolve(&self, module: &[String], path: &[String]) -> Option<ItemPath> {
        path.iter().try_fold(module.to_vec(), |at, name| match name.as_str() {
            "crate" => Some(Vec::new()),
            "self" => Some(at),
            "super" => at.split_last().map(|(_, parent)| parent.to_vec()),
            _ if self.0.get(&at)?.declared.contains(name) => Some([at, vec![name.clone()]].concat()),
            _ => self.resolve(&at, self.0[&at].imports.get(name).filter(|import| import[0] != *name)?),
        })
    }
}

fn imported(tree: &UseTree, prefix: Vec<String>) -> Vec<(String, Vec<String>)> {
    let then = |name: &syn::Ident| [&prefix[..], &[name.to_string()]].concat();
    match tree {
        UseTree::Path(path) => imported(&path.tree, then(&path.ident)),
        UseTree::Group(group) => group.items.iter().flat_map(|tree| imported(tree, prefix.clone())).collect(),
        UseTree::Name(name) if name.ident == "self" => vec![(prefix[prefix.len() - 1].clone(), prefix.clone())],
        UseTree::Name(name) => vec![(name.ident.to_string(), then(&name.ident))],
        UseTree::Rename(renamed) => vec![(renamed.rename.to_string(), then(&renamed.ident))],
        UseTree::Glob(_) => vec![("*".to_owned(), prefix.clone())],
    }
}

pub fn declaration(item: &Item) -> Option<(String, &Visibility, &[Attribute])> {
    let (name, visibility, attributes) = match item {
        Item::Const(it) => (&it.ident, &it.vis, &it.attrs),
        Item::Enum(it) => (&it.ident, &it.vis, &it.attrs),
        Item::Fn(it) => (&it.sig.ident, &it.vis, &it.attrs),
        Item::Mod(it) => (&it.ident, &it.vis, &it.attrs),
        Item::Static(it) => (&it.ident, &it.vis, &it.attrs),
        Item::Struct(it) => (&it.ident, &it.vis, &it.attrs),
        Item::Trait(it) => (&it.ident, &it.vis, &it.attrs),
        Item::Type(it) => (&it.ident, &it.vis, &it.attrs),
        _ => return None,
    };
    Some((name.to_string(), visibility, attributes.as_slice()))
}

/// On one line, however the source breaks it.
pub fn text(node: &impl Spanned) -> String {
    let words = node.span().source_text().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
    words.replace("( ", "(").replace(", )", ")").trim_end_matches(',').to_owned()
}

pub fn is_hidden(attributes: &[Attribute]) -> bool {
    let mut lists = attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    lists.any(|list| list.path.is_ident("doc") && list.tokens.to_string() == "hidden")
}

pub fn is_public(visibility: &Visibility, attributes: &[Attribute]) -> bool {
    matches!(visibility, Visibility::Public(_)) && !is_hidden(attributes)
}

pub fn conditions_of(attributes: &[Attribute], outer: &BTreeSet<String>) -> BTreeSet<String> {
    let own = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    own.map(text).chain(outer.iter().cloned()).collect()
}
