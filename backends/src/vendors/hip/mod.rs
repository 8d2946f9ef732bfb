//! HIP, through the hook under AMD's roctracer: one callback hears of each call of the API, and of each finished command.
//!
//! The hook is not documented. What is assumed of it here was read in CLR's `hip_prof_api.h` and `activity.cpp`, and
//! nothing is read from or written to its data until [`runtime_api`] has checked HIP's version.
//!
//! - It is given no result of a call. But HIP asks it whether to time each command that a call makes, so a call that made
//!   none either failed, was captured into a graph, or had nothing to do. Only then is HIP asked for the result.
//! - A record has no launch size, no stream, and at times no bytes. So each call tells the collector what it asked for.
//! - HIP keeps records back until their stream is waited for, asked about, or a thousand commands longer. So the collector
//!   asks about streams that have gone quiet.
//! - The records of a graph do not name their nodes, and are matched to them by name and order.
//!
//! A call's arguments are laid out as in `hip_prof_str.h`. There, an argument that points to something is followed by room
//! for a copy of that, which HIP does not fill.
//!
//! Each module imports only those in its own row or above:
//!
//! | module | its job |
//! |---|---|
//! | `runtime_api`, `devices`, `tracer_slot`, `history` | ask HIP and ROCr, find the variable that holds the hook, and keep what a handle stood for at each call |
//! | `completions` | keeps HIP's handler of finished commands out of a deadlock |
//! | `work`, `record`, `replay`, `branches` | read what calls ask for and what records say, and match records to a graph's nodes |
//! | `kernels`, `streams`, `session` | hold what the program's threads share with the collector |
//! | `memory`, `graphs`, `calls` | follow what the program makes, and say which calls are recorded |
//! | `collector` | joins records to their calls |
//! | `recorder`, `hook` | record each call and command, and answer HIP's callback |
//! | `attach` | takes the hook, unless another tracer has it |

mod attach;
mod branches;
mod calls;
mod collector;
mod completions;
mod devices;
mod graphs;
mod history;
mod hook;
mod kernels;
mod memory;
mod record;
mod recorder;
mod replay;
mod runtime_api;
mod session;
mod streams;
mod tracer_slot;
mod work;

pub(crate) use attach::LISTENER;
