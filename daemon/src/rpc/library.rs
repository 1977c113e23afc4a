//! The `Library` service.

use autohand_proto::{self as api, library_server::Library, read_request::Item};
use tonic::Request;

use super::{Reply, Services};
use crate::{
    error::{Error, ErrorCode},
    library,
    lifecycle::Use,
};

#[tonic::async_trait]
impl Library for Services {
    async fn list(&self, request: Request<api::LibraryRequest>) -> Reply<api::LibraryResponse> {
        let (pass, api::LibraryRequest { context, files }) = self.admit(request, Use::Read)?;
        self.answer(pass, context, move |call| {
            let snapshot = call.snapshot();
            let agents = library::agents(&snapshot, None);
            let skills = library::skills(&snapshot, None);
            let files = if files { library::browsable_files(&snapshot) } else { Vec::new() };
            let file = |(skill, path): (&str, _)| api::SkillFile { skill: skill.to_owned(), path };
            Ok(api::LibraryResponse {
                agents: agents
                    .iter()
                    .map(|(agent, owner)| offer(&agent.name, &agent.description, Some(&owner.id)))
                    .collect(),
                skills: skills
                    .iter()
                    .map(|(skill, owner)| offer(&skill.name, &skill.description, Some(&owner.id)))
                    .collect(),
                files: files.into_iter().map(file).collect(),
            })
        })
        .await
    }

    async fn read(&self, request: Request<api::ReadRequest>) -> Reply<api::ReadResponse> {
        let (pass, api::ReadRequest { context, item }) = self.admit(request, Use::Read)?;
        self.answer(pass, context, move |call| {
            let Some(item) = item else {
                return Err(Error::new(ErrorCode::Usage, "the request names nothing to read"));
            };
            let snapshot = call.snapshot();
            let content = match item {
                Item::Agent(name) => library::agent(&snapshot, &name)?.prompt.clone().into_bytes(),
                Item::Skill(name) => library::skill(&snapshot, &name)?.0.body.clone().into_bytes(),
                Item::File(file) => library::read_skill_file(&snapshot, &file.skill, &file.path)?,
            };
            Ok(api::ReadResponse { content })
        })
        .await
    }
}

pub fn offer(name: &str, description: &str, owner: Option<&str>) -> api::Offer {
    api::Offer {
        name: name.to_owned(),
        description: description.to_owned(),
        extension_id: owner.map(str::to_owned),
    }
}
