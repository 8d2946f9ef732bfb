//! Ties PyTorch's backward pass to the Python code that it is done for, with no change to the script.
//!
//! On a GPU, backward kernels are launched by an autograd thread that has no Python frames. Three of libtorch's own
//! calls are redirected through its global offset tables:
//!
//! - `Engine::execute` is where `backward()` blocks. Its caller's path is the *waiting* one.
//! - `sequence_number::get_and_increment` numbers each autograd node as the forward pass creates it. Its
//!   caller's Python path is that node's *creator*.
//! - `Engine::evaluate_function` computes one node's gradient, on whichever thread the engine chose.
//!
//! Nothing is written to PyTorch's objects, and no reference to one is taken. The waiting paths and the creators
//! depend on different parts of libtorch, so a release that changes one part loses only that, with a warning.
//!
//! | module | its job |
//! |---|---|
//! | `install` | redirects the calls of libtorch's functions |
//! | `library` | finds those functions |
//! | `hooks` | stands in for those functions, and tells the runtime whom a thread is working for |
//! | `layers` | tells `warpath-callpath` how to find and name the module that a path works for |
//! | `compiled` | finds the operators and lines behind the kernels that `torch.compile` made |
//! | `compilations` | counts and times its compilations |
//! | `node` | reads a node's name, once its layout has been checked |
//! | `marks` | keeps the waiting paths and the creators for other threads to find |
//! | `records` | labels, steps and operators' inputs, from PyTorch's own callbacks |
//! | `tensors` | follows the blocks that the caching allocator hands out |
//! | `slot` | the sequence lock that each mark is kept in |

mod compilations;
mod compiled;
mod hooks;
mod install;
mod layers;
mod library;
mod marks;
mod node;
mod records;
mod slot;
mod tensors;

pub(crate) use install::install;
