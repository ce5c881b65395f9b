//! The public items of the library, a line each, and the options of the program.

use std::collections::{BTreeMap, BTreeSet};

use firndb::*;
use syn::punctuated::Punctuated;
use syn::{Attribute, Field, Fields, ImplItem, Item, ItemImpl, Token, TraitItem};

use super::assert_file_holds;
use super::source::{ItemPath, Source, conditions_of, declaration, is_hidden, is_public, text};

#[test]
fn the_rust_api_is_as_listed() {
    let source = Source::read();
    let (mut exported, mut lines) = (BTreeMap::new(), BTreeSet::new());
    let mut modules = vec![(ItemPath::new(), String::new())];
    while let Some((module, prefix)) = modules.pop() {
        for name in &source.0[&module].public {
            match source.resolve(&module, std::slice::from_ref(name)) {
                Some(inner) if source.0.contains_key(&inner) => modules.push((inner, format!("{prefix}{name}::"))),
                Some(item) => _ = exported.insert(item, format!("{prefix}{name}")),
                None => _ = lines.insert(format!("{prefix}{name}: from another crate\n")),
            }
        }
    }
    for (path, module) in &source.0 {
        for item in &module.items {
            let (owner, attributes, facts) = match (item, declaration(item)) {
                (Item::Impl(block), _) if !is_hidden(&block.attrs) => {
                    let Some(owner) = owner_of(block, path, &source, &exported) else { continue };
                    (owner, &block.attrs[..], facts_of_impl(block))
                }
                (_, Some((name, _, attributes))) => {
                    let Some(owner) = exported.get(&[&path[..], &[name]].concat()) else { continue };
                    (owner, attributes, [facts_of(item), derived(attributes)].concat())
                }
                _ => continue,
            };
            let conditions = conditions_of(attributes, &module.conditions);
            let conditions: String = conditions.iter().map(|condition| format!(" {condition}")).collect();
            lines.extend(facts.iter().map(|fact| format!("{owner}: {fact}{conditions}\n")));
        }
    }
    assert_file_holds("rust-api.txt", &lines.into_iter().collect::<String>());
}

fn facts_of(item: &Item) -> Vec<String> {
    let head = |kind: &str, attributes: &[Attribute], generics: &syn::Generics| {
        let may_grow = attributes.iter().any(|attribute| attribute.path().is_ident("non_exhaustive"));
        let generics = if generics.params.is_empty() { String::new() } else { text(generics) };
        format!("{kind}{generics}{}", if may_grow { " #[non_exhaustive]" } else { "" })
    };
    match item {
        Item::Struct(it) => {
            let shown: Vec<&Field> = it.fields.iter().filter(|field| is_public(&field.vis, &field.attrs)).collect();
            let kind = if shown.len() < it.fields.len() { "a struct with private fields" } else { "a struct" };
            let fields = shown.into_iter().map(|it| format!("field {}", field(it)));
            fields.chain([head(kind, &it.attrs, &it.generics)]).collect()
        }
        Item::Enum(it) => {
            let variants = it.variants.iter().map(|variant| {
                let fields = variant.fields.iter().map(field).collect::<Vec<_>>().join(", ");
                match variant.fields {
                    Fields::Named(_) => format!("variant {} {{ {fields} }}", variant.ident),
                    Fields::Unnamed(_) => format!("variant {}({fields})", variant.ident),
                    Fields::Unit => format!("variant {}", variant.ident),
                }
            });
            variants.chain([head("an enum", &it.attrs, &it.generics)]).collect()
        }
        Item::Trait(it) => {
            let members = it.items.iter().map(|member| match member {
                TraitItem::Fn(method) if method.default.is_some() => format!("provided {}", text(&method.sig)),
                TraitItem::Fn(method) => format!("required {}", text(&method.sig)),
                other => text(other),
            });
            let bounds = it.supertraits.iter().map(|bound| format!("requires {}", text(bound)));
            members.chain(bounds).chain([head("a trait", &it.attrs, &it.generics)]).collect()
        }
        Item::Type(it) => vec![format!("{} = {}", head("type", &it.attrs, &it.generics), text(&it.ty))],
        Item::Fn(it) => vec![text(&it.sig)],
        other => vec![text(other)],
    }
}

fn field(field: &Field) -> String {
    field.ident.as_ref().map(|name| format!("{name}: ")).unwrap_or_default() + &text(&field.ty)
}

fn derived(attributes: &[Attribute]) -> Vec<String> {
    let lists = attributes.iter().filter(|attribute| attribute.path().is_ident("derive"));
    let traits =
        lists.flat_map(|list| list.parse_args_with(Punctuated::<syn::Path, Token![,]>::parse_terminated).unwrap());
    let names = traits.filter_map(|path| path.segments.last().map(|last| last.ident.to_string()));
    names.filter(|name| name != "Serialize" && name != "Deserialize").map(|name| format!("derives {name}")).collect()
}

/// The first public item that the block's header names, unless it names a private one too.
fn owner_of<'a>(
    block: &ItemImpl,
    module: &[String],
    source: &Source,
    exported: &'a BTreeMap<ItemPath, String>,
) -> Option<&'a String> {
    let implemented = block.trait_.as_ref().map(|(_, path, _)| text(path)).unwrap_or_default();
    let header = format!("{} {implemented}", text(&block.self_ty));
    let paths = header.split(|letter: char| !letter.is_alphanumeric() && !"_:".contains(letter));
    let ours = paths.filter_map(|path| source.resolve(module, &Vec::from_iter(path.split("::").map(str::to_owned))));
    ours.map(|item| exported.get(&item)).collect::<Option<Vec<_>>>()?.first().copied()
}

fn facts_of_impl(block: &ItemImpl) -> Vec<String> {
    let Some((_, implemented, _)) = &block.trait_ else {
        let member = |member: &ImplItem| {
            let (fact, attributes) = match member {
                ImplItem::Fn(it) if is_public(&it.vis, &it.attrs) => (text(&it.sig), &it.attrs),
                ImplItem::Const(it) if is_public(&it.vis, &it.attrs) => {
                    (format!("const {}: {}", it.ident, text(&it.ty)), &it.attrs)
                }
                _ => return None,
            };
            Some(conditions_of(attributes, &BTreeSet::new()).iter().fold(fact, |fact, it| format!("{fact} {it}")))
        };
        return block.items.iter().filter_map(member).collect();
    };
    let generics = if block.generics.params.is_empty() { String::new() } else { text(&block.generics) };
    let types = block.items.iter().filter(|member| matches!(member, ImplItem::Type(_)));
    let types: String = types.map(|it| format!(" {{ {} }}", text(it))).collect();
    vec![format!("impl{generics} {} for {}{types}", text(implemented), text(&block.self_ty))]
}

/// What the listing cannot see, since the compiler or a macro supplies it.
const _: () = {
    const fn is_shared<T: Send + Sync + std::fmt::Debug + 'static>() {}
    const fn is_sent<T: Send + std::fmt::Debug + 'static>() {}
    const fn is_a_value<T: Into<Value>>() {}
    is_shared::<(Database, Table, Stream, Snapshot, Changes, Options, Monitor, Service, Error)>();
    is_shared::<(Predicate, Merge, TableSpec, StreamSpec, Value, At, Column)>();
    is_sent::<(Transaction, Scan, Batches)>();
    #[cfg(feature = "sql")]
    is_shared::<(Prepared, Parameter)>();
    #[cfg(feature = "sql")]
    is_sent::<(Session, QueryResult)>();
    is_a_value::<bool>();
    is_a_value::<i32>();
    is_a_value::<i64>();
    is_a_value::<f64>();
    is_a_value::<&str>();
    is_a_value::<String>();
    is_a_value::<Vec<u8>>();
    is_a_value::<chrono::NaiveDate>();
    is_a_value::<chrono::NaiveDateTime>();
};

/// Each line of the file is a command, and words that its help must go on showing.
#[cfg(feature = "cli")]
#[test]
fn the_program_keeps_its_commands_and_options() {
    for line in std::fs::read_to_string(super::here("program-api.txt")).unwrap().lines() {
        let (command, options) = line.split_once(": ").unwrap();
        let mut program = std::process::Command::new(env!("CARGO_BIN_EXE_firndb"));
        let output = program.args(command.split(' ').skip(1)).arg("--help").output().unwrap();
        let help = String::from_utf8(output.stdout).unwrap();
        let words: Vec<&str> = help.split(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter)).collect();
        options.split(' ').for_each(|option| assert!(words.contains(&option), "{command} has lost {option}:\n{help}"));
    }
}
