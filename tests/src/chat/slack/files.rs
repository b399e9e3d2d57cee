//! The server that files go to and come from.

use super::shapes::TEAM;
use crate::chat::dispatch::Call;
use crate::chat::world::World;
use crate::server::Reply;

pub fn transfer(world: &mut World, call: &Call) -> Reply {
    let request = &call.request;
    match (request.method.as_str(), &request.path.split('/').collect::<Vec<_>>()[1..]) {
        // The address is the permission. The bytes come bare or as a form.
        ("POST", ["upload", "v1", id]) => {
            let Some(file) = world.files.iter_mut().find(|file| file.id == *id && file.data.is_none()) else {
                return Reply::text(404, "Not Found");
            };
            let data = request.parts().and_then(|mut parts| parts.pop()).map_or(request.body.clone(), |part| part.data);
            Reply::text(200, &format!("OK - {}", file.data.insert(data).len()))
        }
        ("GET", ["files-pri", ..]) if world.holder_of(call.token.as_deref()).is_none() => {
            Reply::text(302, "").with("location", format!("http://{}/?redir=sign-in", world.address))
        }
        ("GET", ["files-pri", id, "download", _]) => {
            let data = world.file(id.trim_start_matches(&format!("{TEAM}-"))).and_then(|file| file.data.clone());
            data.map_or(Reply::text(404, "Not Found"), |data| Reply::new(200, "application/octet-stream", data))
        }
        _ => call.not_modelled(),
    }
}
