from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import OpenAIEmbeddings
from scenarios import QUESTION, run

LONG = "The committee talked about the weather. " * 40 + "Penguins live in Antarctica, and eat fish. " * 40
TEXTS = ["Cats sleep for most of the day.", "Paris is the capital of France.", "Die Größe zählt.", LONG]


async def retrieval():
    retriever = InMemoryVectorStore.from_texts(TEXTS, OpenAIEmbeddings()).as_retriever(search_kwargs={"k": 1})
    assert retriever.invoke(QUESTION)[0].page_content == TEXTS[1]
    assert (await retriever.ainvoke("Where are penguins at home?"))[0].page_content == LONG


async def its_token_ids_give_the_vectors_of_the_text():
    from_ids, from_text = (OpenAIEmbeddings(check_embedding_ctx_length=each) for each in (True, False))
    assert from_ids.embed_documents(TEXTS) == from_text.embed_documents(TEXTS)


run(["langchain-openai"], retrieval, its_token_ids_give_the_vectors_of_the_text)
