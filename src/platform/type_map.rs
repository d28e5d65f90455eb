//! One lazily created value for each type, read without a lock.

use std::any::{Any, TypeId};
use std::sync::OnceLock;

/// A linked list, since the program has only a few such types.
#[derive(Default)]
pub struct TypeMap(OnceLock<Box<Node>>);

struct Node {
    type_id: TypeId,
    value: Box<dyn Any + Send + Sync>,
    next: TypeMap,
}

impl TypeMap {
    pub fn get_or_default<T: Any + Default + Send + Sync>(&self) -> &T {
        let type_id = TypeId::of::<T>();
        let mut map = self;
        loop {
            let node =
                map.0.get_or_init(|| Box::new(Node { type_id, value: Box::<T>::default(), next: Self::default() }));
            if node.type_id == type_id
                && let Some(value) = node.value.downcast_ref()
            {
                return value;
            }
            map = &node.next;
        }
    }
}
