//! Recording part of a run, and watching one that goes on.

mod access;
mod attach;
mod edges;
mod history;
mod light;
mod live;
mod switches;
mod windows;

use std::fs;

use self::attach::{Attach, await_report};
use crate::harness::{Profile, Program, Running, Sandbox};

const PROGRAM: Program = Program::new("on_demand.c");

/// A program that works only when it is told to. A step is two kernels.
struct Server {
    running: Running,
    sandbox: Sandbox,
    steps: u64,
}

impl Server {
    /// It has done 7 steps when this returns.
    fn start(options: &[&'static str]) -> Server {
        let (sandbox, running) = PROGRAM.scenario(&["server"]).with(options).start();
        let mut server = Server { running, sandbox, steps: 0 };
        server.work(7);
        server
    }

    fn work(&mut self, steps: u64) {
        self.steps += steps;
        self.running.tell(&steps.to_string());
        self.running.await_line(&format!("0 did {}", self.steps));
    }

    fn launcher(&self) -> String {
        self.running.pid().to_string()
    }

    fn program(&self) -> String {
        fs::read_to_string(self.sandbox.path("pid")).unwrap()
    }

    /// A window that holds just these steps.
    fn window(&mut self, pid: &str, steps: u64) -> Profile {
        let attach = Attach::to(pid);
        self.work(steps);
        attach.close()
    }

    fn finish(self) -> Profile {
        let profile = self.sandbox.into_profile(self.running.finish());
        profile.run.assert_success();
        profile
    }
}
