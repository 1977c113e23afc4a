//! The shape that all conversations share, so that each side drives them with one piece of code.

use crate::{Activity, Answer, Context};

/// A message from the client: the request, or an answer.
pub trait Input: Send + Sized + 'static {
    type Request: Clone + Send + 'static;

    fn start(request: Self::Request) -> Self;
    fn answer(answer: Answer) -> Self;
    fn into_parts(self) -> (Option<Self::Request>, Option<Answer>);
    fn take_context(request: &mut Self::Request) -> Option<Context>;
}

/// A message from the daemon: activity, or the result.
pub trait Event: Send + Sized + 'static {
    type Result: Send + 'static;

    fn activity(activity: Activity) -> Self;
    fn result(result: Self::Result) -> Self;
    fn into_parts(self) -> (Option<Activity>, Option<Self::Result>);
}

macro_rules! conversations {
    ($($input:ident($request:ident) -> $event:ident($result:ident);)*) => {$(
        impl Input for crate::$input {
            type Request = crate::$request;

            fn start(request: Self::Request) -> Self {
                Self { start: Some(request), answer: None }
            }
            fn answer(answer: Answer) -> Self {
                Self { start: None, answer: Some(answer) }
            }
            fn into_parts(self) -> (Option<Self::Request>, Option<Answer>) {
                (self.start, self.answer)
            }
            fn take_context(request: &mut Self::Request) -> Option<Context> {
                request.context.take()
            }
        }

        impl Event for crate::$event {
            type Result = crate::$result;

            fn activity(activity: Activity) -> Self {
                Self { activity: Some(activity), result: None }
            }
            fn result(result: Self::Result) -> Self {
                Self { activity: None, result: Some(result) }
            }
            fn into_parts(self) -> (Option<Activity>, Option<Self::Result>) {
                (self.activity, self.result)
            }
        }
    )*};
}

conversations! {
    AllowInput(AllowRequest) -> AllowEvent(Grant);
    InstallInput(InstallRequest) -> InstallEvent(InstallResult);
    OpenInput(OpenRequest) -> OpenEvent(Closed);
    RemoveInput(RemoveRequest) -> RemoveEvent(RemoveResult);
    RunInput(RunRequest) -> RunEvent(RunResult);
    SyncInput(SyncRequest) -> SyncEvent(SyncResult);
    TestInput(TestRequest) -> TestEvent(TestResult);
    TurnInput(TurnRequest) -> TurnEvent(TurnResult);
    UpdateInput(UpdateRequest) -> UpdateEvent(UpdateResult);
}
