use std::fs::File;

/// A locked file. It unlocks explicitly, since a child that is being spawned at that moment shares the open file.
pub struct Held(pub File);

impl Drop for Held {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
