//! An unbounded queue from any number of producers to one consumer: a shared stack plus a private one.
//!
//! ```
//! use warpath_lean::bistack::{self, Node};
//!
//! let (producer, mut consumer) = bistack::new();
//! producer.push(Node::new(1));
//! producer.push(Node::new(2));
//! assert_eq!(consumer.pop().map(Node::into_value), Some(1));
//! ```

use std::marker::PhantomData;
use std::ptr::NonNull;

use crate::link::{self, Chain, Owned, Shared};
use crate::sync::Arc;

/// A value with room for its link. Making one allocates; pushing it does not.
pub struct Node<T>(Owned<Option<T>>);

impl<T> Node<T> {
    /// Allocates a node.
    pub fn new(value: T) -> Self {
        let node = NonNull::from(Box::leak(Box::new(link::Node::new(Some(value)))));
        // SAFETY: the node is new, and is freed only by dropping the `Node` that holds it.
        Node(unsafe { Owned::new(node) })
    }

    /// Frees the node.
    pub fn into_value(mut self) -> T {
        self.0.value().take().expect("a node is full until it is consumed")
    }

    /// Gives the node another value, so that a node which was made ahead can be sent with no allocation.
    pub fn set(&mut self, value: T) {
        *self.0.value() = Some(value);
    }

    fn into_owned(self) -> Owned<Option<T>> {
        let node = std::mem::ManuallyDrop::new(self);
        // SAFETY: the original is never used or dropped again.
        unsafe { std::ptr::read(&node.0) }
    }
}

impl<T> Drop for Node<T> {
    fn drop(&mut self) {
        // SAFETY: the node came from a box in `new`, and this is its only holder.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

/// The marker gives the stack the `Send` and `Sync` of something that only moves values between threads.
struct Common<T>(Shared<Option<T>>, PhantomData<std::sync::Mutex<T>>);

impl<T> Drop for Common<T> {
    fn drop(&mut self) {
        free(self.0.steal());
    }
}

fn free<T>(mut chain: Chain<Option<T>>) {
    while let Some(node) = chain.pop() {
        drop(Node(node));
    }
}

/// The pushing end, which any number of threads may share.
pub struct Producer<T>(Arc<Common<T>>);

/// The one popping end.
pub struct Consumer<T> {
    common: Arc<Common<T>>,
    private: Chain<Option<T>>,
}

/// Makes an empty bistack.
pub fn new<T>() -> (Producer<T>, Consumer<T>) {
    let common = Arc::new(Common(Shared::default(), PhantomData));
    (Producer(common.clone()), Consumer { common, private: Chain::default() })
}

impl<T> Producer<T> {
    /// Publishes a node.
    pub fn push(&self, node: Node<T>) {
        self.0.0.push(node.into_owned());
    }
}

impl<T> Clone for Producer<T> {
    fn clone(&self) -> Self {
        Producer(self.0.clone())
    }
}

impl<T> Consumer<T> {
    /// The oldest node.
    pub fn pop(&mut self) -> Option<Node<T>> {
        if self.private.len() == 0 {
            self.private = self.common.0.steal();
        }
        self.private.pop().map(Node)
    }
}

impl<T> Drop for Consumer<T> {
    fn drop(&mut self) {
        free(std::mem::take(&mut self.private));
    }
}
