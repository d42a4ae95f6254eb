//! Declarative shadow DOM: an element shows its `<template shadowrootmode>`, with its other children in the slots.

use std::collections::HashMap;
use std::iter::successors;

use html5ever::local_name;

use super::tree::{NodeId, Tree};

/// Deeper slots are not filled. Slots inside slots could make the tree far deeper than the parser allows.
const MAX_SLOT_DEPTH: usize = 192;

/// Rearranges the tree as a browser would show it, and removes the shadow roots and slots.
pub fn flatten(tree: &mut Tree) {
    if !tree.all(local_name!("template")).any(|id| is_shadow_root(tree, id)) {
        return;
    }
    // Outer hosts come first, while each slot is still in the template that it belongs to.
    let with_root = |host| Some((host, tree.children(host).find(|child| is_shadow_root(tree, *child))?));
    let hosts: Vec<_> = tree.walk(Tree::ROOT, |_| true).filter_map(with_root).collect();
    let mut wrappers = Vec::new();
    for (host, root) in hosts {
        let is_own = |id| id == root || !tree.is(id, local_name!("template"));
        let slots: Vec<_> = tree.walk(root, is_own).filter(|id| tree.is(*id, local_name!("slot"))).collect();
        fill_slots(tree, host, root, &slots);
        wrappers.extend(slots.into_iter().chain([root]));
    }
    for wrapper in wrappers {
        tree.replace_by_children(wrapper);
    }
}

fn is_shadow_root(tree: &Tree, id: NodeId) -> bool {
    let mode = tree.attribute(id, local_name!("shadowrootmode"));
    mode.is_some_and(|mode| mode.eq_ignore_ascii_case("open") || mode.eq_ignore_ascii_case("closed"))
}

/// Moves the host's children into their slots. A child with no slot stays where it is, since a script might add one.
fn fill_slots(tree: &mut Tree, host: NodeId, root: NodeId, slots: &[NodeId]) {
    let is_shallow = |slot: &NodeId| successors(Some(*slot), |id| tree.parent(*id)).nth(MAX_SLOT_DEPTH).is_none();
    let name = |id, attribute| tree.attribute(id, attribute).unwrap_or_default();
    // Of slots with one name, the first counts.
    let by_name: HashMap<_, _> =
        slots.iter().copied().rev().filter(is_shallow).map(|slot| (name(slot, local_name!("name")), slot)).collect();
    let with_slot = |child| Some((*by_name.get(name(child, local_name!("slot")))?, child));
    let moves: Vec<_> = tree.children(host).filter(|child| *child != root).filter_map(with_slot).collect();
    // A slot's own children are a fallback, shown only if nothing is assigned to it.
    for (slot, _) in &moves {
        tree.remove_children(*slot);
    }
    for (slot, child) in moves {
        tree.append(slot, child);
    }
}
