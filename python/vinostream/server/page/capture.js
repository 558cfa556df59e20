import { demand, diagnose } from "./server.js";

// Opens the microphone for a task of the server. It gives 16-bit samples at `sampleRate`, by default the device's own.
export async function openMicrophone(task, sampleRate) {
  if (!navigator.mediaDevices) throw new Error("Browsers offer the microphone only on localhost or over HTTPS.");
  await demand(task);
  const audio = new AudioContext();
  sampleRate ??= audio.sampleRate;
  let [track, node] = [null, null];
  const close = () => {
    track?.stop();
    if (node) node.port.onmessage = track.onended = null;
    if (audio.state !== "closed") audio.close();
  };
  try {
    await audio.audioWorklet.addModule(new URL("microphone.js", import.meta.url)).catch(async () => {
      throw await diagnose(task); // it comes from the server
    });
    const wishes = { audio: { channelCount: 1, echoCancellation: true } };
    const input = await navigator.mediaDevices.getUserMedia(wishes).catch((error) => {
      throw new Error(`The microphone can't be used: ${error.message}`);
    });
    [track] = input.getAudioTracks();
    node = new AudioWorkletNode(audio, "microphone", { numberOfOutputs: 0, processorOptions: { sampleRate } });
    audio.createMediaStreamSource(input).connect(node);
  } catch (error) {
    close();
    throw error;
  }
  const opened = audio.currentTime;
  return {
    sampleRate,
    close,
    seconds: () => audio.currentTime - opened,
    read: (take) => (node.port.onmessage = ({ data }) => take(data)), // the port has kept what was said until now
    whenLost: (react) => (track.readyState === "ended" ? react() : (track.onended = react)),
  };
}
