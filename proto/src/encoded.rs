//! A message that is encoded once, however often it is sent.

use std::marker::PhantomData;

use prost::{
    DecodeError, Message,
    bytes::{Buf, BufMut, Bytes},
    encoding::{DecodeContext, WireType},
};

/// On the wire it is a `T`. Its clones share the bytes.
#[derive(Clone)]
pub struct Encoded<T> {
    bytes: Bytes,
    message: PhantomData<T>,
}

impl<T: Message> From<T> for Encoded<T> {
    fn from(message: T) -> Self {
        Self { bytes: message.encode_to_vec().into(), message: PhantomData }
    }
}

impl<T: Message> Encoded<T> {
    /// With the fields of another message too. Protobuf merges what is joined end to end.
    pub fn with(&self, more: &T) -> Self {
        Self {
            bytes: [&self.bytes[..], &more.encode_to_vec()].concat().into(),
            message: PhantomData,
        }
    }
}

impl<T: Message + Default> Message for Encoded<T> {
    fn encode_raw(&self, buffer: &mut impl BufMut) {
        buffer.put_slice(&self.bytes);
    }

    fn encoded_len(&self) -> usize {
        self.bytes.len()
    }

    /// The trait asks for it, though only clients decode replies, and they use `T`.
    fn merge_field(
        &mut self,
        tag: u32,
        wire_type: WireType,
        buffer: &mut impl Buf,
        context: DecodeContext,
    ) -> Result<(), DecodeError> {
        let mut message = T::decode(self.bytes.clone())?;
        message.merge_field(tag, wire_type, buffer, context)?;
        *self = message.into();
        Ok(())
    }

    fn clear(&mut self) {
        self.bytes.clear();
    }
}
